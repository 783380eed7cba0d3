package applylog

import (
	"fmt"
	"testing"
)

// Two invocations of one action overlap. The first never ends, although Terraform reports success.
func TestAnInvocationEndsByItsTrigger(t *testing.T) {
	ignore := func(string) {}
	log := New(Printer{Print: ignore, Notice: ignore, Scrub: func(text string) string { return text }})
	for _, e := range [][3]string{{"start", "a", "BeforeCreate"}, {"start", "b", "AfterUpdate"}, {"complete", "b", "AfterUpdate"}} {
		_, _ = fmt.Fprintf(log.Stdout, `{"type": "action_%s", "hook": {"action": {"addr": "action.x_y.z"}, "lifecycle": {"resource": {"addr": "x_y.%s"}, "trigger_event": %q}}}`+"\n", e[0], e[1], e[2])
	}
	log.Close(nil)
	first, second := log.Operations[0], log.Operations[1]
	if first.Trigger != "before_create of x_y.a" || first.Status != Running || second.Trigger != "after_update of x_y.b" || second.Status != Succeeded {
		t.Errorf("got %+v", log.Operations)
	}
}
