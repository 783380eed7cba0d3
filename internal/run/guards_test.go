package run_test

import (
	"strings"
	"testing"

	"github.com/tfreplan/tfreplan/internal/run"
	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/report"
)

// OpenTofu applies a plan into whichever workspace is selected, so the direct path has to check.
func TestAYoungPlanOfAnotherWorkspaceIsRefused(t *testing.T) {
	w := twoCreates(none, false)
	w.approved.Backend.Workspace = "staging"
	result := w.apply(func(o *run.Options) { o.Workspace = "production" })
	if result.Outcome != report.Refused || w.attempts > 0 {
		t.Errorf("after %d operations, got %+v", w.attempts, result)
	}
}

// The model's Terraform reports success and logs no success of the action, as with on_failure = continue.
func TestAnInvocationThatDidNotSucceedIsNotDone(t *testing.T) {
	w := twoCreates(none, false)
	w.approved.Invocations = []planfile.Invocation{{Address: "action.x_y.z", Trigger: "after_create of kubernetes_thing.a"}}
	result := w.apply(nil)
	if result.Outcome != report.Incomplete || len(result.NotDone) != 1 || !strings.Contains(result.Summary, "action.x_y.z") {
		t.Errorf("got %+v", result)
	}
}
