package applylog_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tfreplan/tfreplan/internal/applylog"
)

// The scripts state-locks and mishaps provoke the s3, local and http backends' messages. The others
// are put together as the backends' source does it.
func TestAdviceAboutTheState(t *testing.T) {
	const (
		acquiring = "Error acquiring the state lock"
		info      = "\nLock Info:\n  ID:        held-id\n  Path:      b/k\n  Who:       ci@runner\n"
		s3        = "operation error S3: PutObject, https response error StatusCode: %d, RequestID: REQUEST, HostID: , api error %s"
		unsaved   = "Failed to persist state to backend"
	)
	for name, c := range map[string]struct {
		summary, detail string
		kind            applylog.Kind
		want, not       string
	}{
		"S3, held":             {acquiring, fmt.Sprintf(s3, 412, "PreconditionFailed") + info, applylog.Locked, "(ci@runner)", "REQUEST"},
		"S3, held, unreadable": {acquiring, fmt.Sprintf(s3, 412, "PreconditionFailed") + "\n" + fmt.Sprintf(s3, 403, "AccessDenied"), applylog.Locked, "force-unlock LOCK_ID`", "REQUEST"},
		"S3, denied and held":  {acquiring, fmt.Sprintf(s3, 403, "AccessDenied") + info, applylog.CannotLock, "may write the lock", "force-unlock"},
		"S3, left locked":      {"Error releasing the state lock", fmt.Sprintf(s3, 403, "AccessDenied") + info, applylog.StillLocked, "force-unlock held-id`", "REQUEST"},
		"Consul":               {acquiring, "Error message: " + info, applylog.Locked, "force-unlock held-id`", "LOCK_ID"},
		"http, our own info":   {acquiring, "HTTP remote state already locked: ID=theirs" + info, applylog.Locked, "force-unlock theirs`", "ci@runner"},
		"http, forbidden":      {acquiring, "HTTP remote state endpoint invalid auth", applylog.CannotLock, "credentials", "force-unlock"},
		"pg":                   {acquiring, "Workspace is already locked: default" + info, applylog.Locked, "ends when that process does", "force-unlock"},
		"read-only directory":  {acquiring, "open terraform.tfstate: read-only file system", applylog.CannotLock, "writable", "force-unlock"},
		"errored.tfstate":      {unsaved, "the state has been written\nto the file \"errored.tfstate\" in", applylog.Unsaved, "state push errored.tfstate`", "neither"},
		"no errored.tfstate":   {unsaved, "save it into a local file called errored.tfstate", applylog.Unsaved, "state list", "errored.tfstate"},
	} {
		t.Run(name, func(t *testing.T) {
			d := applylog.Diagnostic{Summary: c.summary, Detail: c.detail}
			kind := applylog.Classify(d, true)
			advice := strings.Join(applylog.Advise(kind, d, applylog.Subject{Program: "terraform"}), "\n")
			if kind != c.kind || !strings.Contains(advice, c.want) || strings.Contains(advice, c.not) {
				t.Errorf("got %s: %s\nwant %s, with %q and without %q", kind, advice, c.kind, c.want, c.not)
			}
		})
	}
}

func TestProgressNamesWhatThePlanWaitsFor(t *testing.T) {
	var lines []string
	log := applylog.New(applylog.Printer{Print: func(text string) { lines = append(lines, text) }, Planning: true})
	for second, e := range []string{"apply_start data.a.slow", "apply_progress data.a.slow", "apply_complete data.a.slow"} {
		kind, address, _ := strings.Cut(e, " ")
		_, _ = fmt.Fprintf(log.Stdout, `{"type":%q,"@timestamp":"2025-01-01T12:00:%d0Z","hook":{"resource":{"addr":%q},"action":"read"}}`+"\n", kind, second, address)
	}
	if got, want := strings.Join(lines, "\n"), "Still planning... [10s elapsed, at data.a.slow]\nStill planning... [20s elapsed, at data.a.slow]"; got != want {
		t.Errorf("got:\n%s", got)
	}
}

func TestWithheldErrorsKeepTheirKind(t *testing.T) {
	var out strings.Builder
	log := applylog.New(applylog.Printer{Notice: func(text string) { out.WriteString(text) }, Scrub: strings.TrimSpace})
	_, _ = fmt.Fprintln(log.Stdout, `{"type":"diagnostic","diagnostic":{"severity":"error","summary":"hunter2: Unauthorized","address":"a.b"}}`)
	log.Withhold = true
	log.Close(nil)
	if shown := out.String() + log.Errors[0].Shown().Summary; strings.Contains(shown, "hunter2") || !strings.Contains(shown, "with a.b") {
		t.Errorf("shown: %s", shown)
	}
	if kind := applylog.Classify(log.Errors[0], true); kind != applylog.Unauthorized {
		t.Errorf("the kind is %s", kind)
	}
}
