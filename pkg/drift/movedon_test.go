package drift_test

import (
	"strings"
	"testing"

	"github.com/tfreplan/tfreplan/internal/fixture"
	"github.com/tfreplan/tfreplan/pkg/drift"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

func TestMovedOn(t *testing.T) {
	first, second := fixture.EKSToken("20250101T120000Z"), fixture.EKSToken("20250101T130000Z")
	for name, c := range map[string]struct{ address, was, now, want string }{
		"nothing":                 {"x_y.z", `{"a": 1}`, `{"a": 1}`, ""},
		"an autoscaler":           {"aws_eks_node_group.z", `{"scaling": [{"desired": 1}]}`, `{"scaling": [{"desired": 5}]}`, "moved-on scaling[0].desired"},
		"bookkeeping":             {"kubernetes_service.z", `{"metadata": [{"generation": 1}], "status": [1]}`, `{"metadata": [{"generation": 2}], "status": [2]}`, ""},
		"a status that users set": {"aws_iam_access_key.z", `{"status": "Active"}`, `{"status": "Inactive"}`, "moved-on status"},
		"a label of that name":    {"kubernetes_service.z", `{"metadata": [{"labels": {"generation": 1}}]}`, `{"metadata": [{"labels": {"generation": 2}}]}`, "moved-on metadata[0].labels.generation"},
		"a rotated credential":    {"x_y.z", `{"a": "` + first + `"}`, `{"a": "` + second + `"}`, ""},
		"the keys of a secret":    {"x_y.z", `{"secret": {"a": 1, "b": 1}}`, `{"secret": {"a": 2, "b": 2}}`, "moved-on secret"},
		"gone":                    {"x_y.z", `{"a": 1}`, `null`, "moved-on"},
	} {
		t.Run(name, func(t *testing.T) {
			plan := func(before, token string) *planfile.Plan {
				p := planOf(fixture.Change(c.address, planfile.Update, before, "{}"), fixture.Change("x_y.untouched", planfile.NoOp, `"`+token[20:]+`"`, "{}"))
				if strings.Contains(before, "secret") {
					p.Changes[0].Sensitive = []planfile.Path{{"secret"}}
				}
				p.State.Objects = []planfile.Object{fixture.Object("data.aws_eks_cluster_auth.a", `{"token": "`+token+`"}`)}
				return p
			}
			if got := brief(drift.MovedOn(plan(c.was, first), plan(c.now, second))); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
