package applylog

import (
	"regexp"
	"slices"
	"strings"
)

// Kind is the cause of an error, as far as its text tells.
type Kind string

// The kinds of error. They are the values of errors[].kind in the report.
const (
	Unauthorized  Kind = "unauthorized"
	Forbidden     Kind = "forbidden"
	Unreachable   Kind = "unreachable"
	WebhookDown   Kind = "webhook-unreachable"
	LoginRejected Kind = "login-rejected"
	PlanRejected  Kind = "plan-rejected"
	Unconfigured  Kind = "provider-unconfigured"
	AlreadyExists Kind = "already-exists"
	HelmPending   Kind = "helm-pending"
	Unrecorded    Kind = "not-in-state"
	Tainted       Kind = "tainted"
	HelmFailed    Kind = "helm-failed"
	Locked        Kind = "state-locked"
	CannotLock    Kind = "state-lock-failed"
	Condition     Kind = "condition-failed"
	ImportGone    Kind = "import-gone"
	NoSpace       Kind = "no-space"
	StillLocked   Kind = "state-left-locked"
	Unsaved       Kind = "state-not-saved"
	NeedsVariable Kind = "needs-variable"
	NeedsConfig   Kind = "needs-configuration"
	NeedsInit     Kind = "needs-init"
	Stale         Kind = "stale-plan"
	Other         Kind = "other"
)

// Retryable reports whether a new token or a short wait can mend a cluster provider's error of this kind.
func (k Kind) Retryable() bool {
	return k == Unauthorized || k == Forbidden || k == Unreachable || k == WebhookDown
}

const (
	rejected = `Unauthorized|Invalid credentials|the server has asked for the client to provide credentials`
	denied   = `is forbidden: User `
	noAnswer = `i/o timeout|TLS handshake timeout|no such host|connection refused|actively refused|` +
		// A load balancer cuts connections while the servers behind it start or are replaced.
		`": (unexpected )?EOF\b|connection reset by peer|forcibly closed|broken pipe|http2: (client connection lost|server sent GOAWAY)|Client\.Timeout exceeded|` + notReady
	// notReady comes without the address that was asked. The last of these is kubectl's.
	notReady = `the server is currently unable to handle the request|apiserver is shutting down|etcdserver: (leader changed|request timed out)|` +
		`timed out fetching resources from discovery client`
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

// messages is read from the top, and the first row that matches gives the kind. The text that
// is matched is the summary, the detail, and "with ADDRESS", on one line.
var messages = []struct {
	kind Kind
	// cluster rows apply only to the errors of cluster providers.
	cluster bool
	text    *regexp.Regexp
}{
	{Other, false, regexp.MustCompile(`^[\w-]+ provisioner error`)},
	{Stale, false, regexp.MustCompile(`^Saved plan (is stale|does not match the given state)`)},
	// Its message is the user's own, and may have any words in it.
	{Condition, false, regexp.MustCompile(`^(Resource|Module output value) (pre|post)condition failed`)},
	{ImportGone, false, regexp.MustCompile(`^Cannot import non-existent remote object`)},
	{Locked, false, regexp.MustCompile(lockFailure + `.*(` + lockHeld + `)`)},
	{CannotLock, false, regexp.MustCompile(lockFailure + `.*(` + lockDenied + `)`)},
	{Locked, false, regexp.MustCompile(lockFailure + `.*Lock Info:`)},
	{CannotLock, false, regexp.MustCompile(lockFailure)},
	{StillLocked, false, regexp.MustCompile(`^Error releasing the state lock`)},
	{Unsaved, false, regexp.MustCompile(`^Failed to persist state`)},
	{Other, false, regexp.MustCompile(`^(Failed to (save|load)|Error (saving|loading)) state`)}, // a backend's 401 is no provider's
	{NoSpace, false, regexp.MustCompile(`^(Failed to write plan file|[Tt]he new plan was written only in part|[Cc]annot (write a temporary|keep a copy)).*no space left`)},
	{NeedsVariable, false, regexp.MustCompile(`^(No value for required variable|Ephemeral variable (must be|was not) set)`)},
	{NeedsConfig, false, regexp.MustCompile(`^No configuration files`)},
	{NeedsInit, false, regexp.MustCompile(`^(Inconsistent dependency lock file|Required plugins are not installed|Backend initialization required|` +
		`Module not installed|Module (source|version requirements) (has|have) changed|Backend configuration (block has )?changed)|\b(terraform|tofu) init\b|there is no package for`)},

	{PlanRejected, false, regexp.MustCompile(`^(Failed to (load .* as a plan file|read (plan|configuration|prior state snapshot) from plan file)|Invalid plan file|Cycle: )`)},
	// Inside Helm, a webhook that does not answer leaves a failed release.
	{Other, true, regexp.MustCompile(`failed calling webhook.* with (\S+\.)?helm_release\.`)},
	{WebhookDown, true, regexp.MustCompile(`failed calling webhook.*(no endpoints available|service "[^"]*" not found|context deadline exceeded|` + noAnswer + `)`)},
	// The words of a cluster error, but from a chart repository or an admission webhook.
	{Other, true, regexp.MustCompile(`Error locating chart|could not download chart|OCI Registry Login|could not login to OCI|failed calling webhook`)},
	{Unconfigured, true, regexp.MustCompile(`"http://localhost[/"]|(\[::1\]|127\.0\.0\.1):80: |no configuration has been provided|no client config`)},
	{Unrecorded, true, regexp.MustCompile(`Error waiting for operation to complete|Cannot create resource that already exists`)},
	// An import would not help: the object is on its way out, or is one of a chart's and not the release.
	{Other, true, regexp.MustCompile(`object is being deleted: |"[^"]+" already exists.* with (\S+\.)?helm_release\.`)},
	{AlreadyExists, true, regexp.MustCompile(`"[^"]+" already exists`)},
	{Tainted, true, regexp.MustCompile(`Unexpected Identity Change.*Current Identity: \S+ "kind":cty.NullVal`)},
	{HelmPending, true, regexp.MustCompile(`cannot re-use a name|another operation \S* ?is in progress`)},
	{HelmPending, true, regexp.MustCompile(`Error checking release existence.*(` + rejected + `|` + denied + `|` + noAnswer + `)`)},
	// Helm first checks that it can reach the cluster, and by then it has written nothing.
	{Unauthorized, true, regexp.MustCompile(`cluster unreachable.*(` + rejected + `)`)},
	{Unreachable, true, regexp.MustCompile(`cluster unreachable.*(` + noAnswer + `)`)},
	{Unauthorized, true, regexp.MustCompile(`query: failed to query with labels.*(` + rejected + `)`)},
	{Forbidden, true, regexp.MustCompile(`query: failed to query with labels.*` + denied)},
	// The record of a revision is the first thing that an install or upgrade writes.
	{Forbidden, true, regexp.MustCompile(`create: failed to create: \S+ ` + denied)},
	{HelmPending, true, regexp.MustCompile(`Upgrade failed.*(` + rejected + `|` + denied + `|` + noAnswer + `)`)},
	// Provider 2 passes on the bare error from inside an install or upgrade.
	{HelmPending, true, regexp.MustCompile(`(` + rejected + `).* with (\S+\.)?helm_release\.`)},
	// A token that dies while Helm watches a hook shows only as a timeout.
	{HelmFailed, true, regexp.MustCompile(`Upgrade failed|hooks failed|failed (pre|post)-install|Helm release error.*(timed out waiting|deadline exceeded)`)},

	{Unauthorized, true, regexp.MustCompile(rejected)},
	{Forbidden, true, regexp.MustCompile(denied)},
	{Unreachable, true, regexp.MustCompile(`"https?://[^"]+/(apis?|version|openapi)\b.*(` + noAnswer + `)|` + notReady)},
	// Helm does not say why it could not remove a release's objects. Most often it may not.
	{LoginRejected, true, regexp.MustCompile(`failed to delete release: \S+ with `)},
	// How Google, GitHub, AWS and Vault turn down a login that has ended.
	{LoginRejected, false, regexp.MustCompile(`(Error|StatusCode:|status code|Code:|:) 401\b|invalid authentication credentials|Bad credentials|ExpiredToken|InvalidClientTokenId|` +
		`Code: 403\. Errors:.*(permission denied|invalid token|bad token)`)},
}

// Problem is an error of Terraform's with its kind.
type Problem struct {
	Diagnostic
	Kind Kind
}

// Only reports whether there are problems, and all are of one of some kinds.
func Only(problems []Problem, kinds ...Kind) bool {
	return len(problems) > 0 && !slices.ContainsFunc(problems, func(p Problem) bool { return !slices.Contains(kinds, p.Kind) })
}

var (
	neverSent = regexp.MustCompile(`dial tcp|TLS handshake timeout|no such host|connection refused|failed calling webhook`)
	noReply   = regexp.MustCompile(`(?i)\bEOF\b|connection (reset|lost)|forcibly closed|broken pipe|GOAWAY|time(d )?out|deadline exceeded|context canceled|\bwaiting\b|` +
		`(Error|Status ?Code|Code|status):? 5\d\d\b|Internal (Server )?Error|Bad Gateway|Service Unavailable|an error on the server|Plugin did not respond|Request cancelled|` + notReady)
)

// MayHaveArrived reports whether a request that ended in this error may have been carried out all the same.
func (d Diagnostic) MayHaveArrived() bool {
	return noReply.MatchString(d.Text()) && !neverSent.MatchString(d.Text())
}

// Text returns the summary and the detail on one line.
func (d Diagnostic) Text() string { return strings.Join(strings.Fields(d.Summary+" "+d.Detail), " ") }

// Classify returns the kind of an error. cluster says whether it can be a cluster provider's.
func Classify(d Diagnostic, cluster bool) Kind {
	if d.Range != nil && strings.Contains(d.Range.Filename, "~tfreplan") { // a file that tfreplan has added
		return PlanRejected
	}
	text := d.Text() + " with " + d.Address
	for _, row := range messages {
		if (cluster || !row.cluster) && row.text.MatchString(text) {
			return row.kind
		}
	}
	return Other
}
