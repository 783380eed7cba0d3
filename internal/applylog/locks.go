package applylog

import (
	"fmt"
	"regexp"
)

// Terraform opens every failure to lock the state with the same words, whether another run
// holds the lock or the backend turned us away. These are the backends' own words for each.
const (
	lockFailure = `^Error (acquiring the state lock|locking state)`
	lockHeld    = `PreconditionFailed|ConditionalCheckFailed|ConditionalRequestConflict|conditionNotMet|LeaseAlreadyPresent|` +
		`(?i:already locked)|resource temporarily unavailable|another process has locked`
	// A backend that is denied the lock may still read, and print, the one that another run holds.
	lockDenied = `AccessDenied|StatusCode: 40[13]|Error 40[13]|Expired\w*Token|(?i:forbidden|permission denied)`
)

var (
	// An error of S3 or DynamoDB also has a RequestID and a HostID. The http backend of Terraform
	// 1.9 and earlier has the holder's ID only after "locked:", and prints our own as Lock Info.
	lockID    = regexp.MustCompile(`(?:already locked: ID=|Lock Info:\s+ID:[ \t]+|\(lock ID: ")([^\s"]+)`)
	lockOwner = regexp.MustCompile(`(?m)^[\s│]*Who:[ \t]+(\S+)`)
	// The locks of the local and pg backends end with their process, and force-unlock does not work on them.
	processLock = regexp.MustCompile(`resource temporarily unavailable|another process has locked|Workspace is already locked|locked for workspace creation`)
	httpLock    = regexp.MustCompile(`already locked: ID=(\S+)\s+Lock Info:\s+ID:\s+(\S+)`)
)

func adviseLocked(text string, s Subject) string {
	const wait = "Another run holds the state lock%s. Wait for it, or pass -lock-timeout=5m. "
	if processLock.MatchString(text) {
		return fmt.Sprintf(wait, "") + "The lock ends when that process does."
	}
	owner := submatch(lockOwner, text, " (%s)", "")
	if ids := httpLock.FindStringSubmatch(text); ids != nil && ids[1] != ids[2] {
		owner = ""
	}
	return fmt.Sprintf(wait+"If that run is dead, release the lock with %s.", owner, s.forceUnlock(text))
}

func (s Subject) forceUnlock(text string) string {
	if id := submatch(lockID, text, "%s", ""); id != "" {
		return fmt.Sprintf("`%s force-unlock %s`", s.Program, ShellQuote(id))
	}
	return fmt.Sprintf("`%s force-unlock LOCK_ID`; the ID is in the backend's lock, and a plan that may read that prints it", s.Program)
}
