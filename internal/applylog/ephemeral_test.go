package applylog_test

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/tfreplan/tfreplan/internal/applylog"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// The events have the form that Terraform 1.15.5 and OpenTofu 1.11.5 print.
func TestOpeningAnEphemeralResourceIsARead(t *testing.T) {
	const address = "ephemeral.aws_eks_cluster_auth.a[0]"
	for program, events := range map[string][][2]string{
		"Terraform": {
			{"ephemeral_op_start", `"action":"open"`}, {"ephemeral_op_complete", `"action":"open"`},
			{"ephemeral_op_start", `"action":"close"`}, {"ephemeral_op_complete", `"action":"close"`},
		},
		"OpenTofu": {
			{"ephemeral_action_started", `"Msg":"Opening..."`}, {"ephemeral_action_complete", `"Msg":"Open complete"`},
			{"ephemeral_action_started", `"Msg":"Renewing..."`}, {"ephemeral_action_complete", `"Msg":"Renew complete"`},
			{"ephemeral_action_started", `"Msg":"Closing..."`}, {"ephemeral_action_complete", `"Msg":"Close complete"`},
		},
	} {
		t.Run(program, func(t *testing.T) {
			var text string
			for second, e := range events {
				text += fmt.Sprintf(`{"type":%q,"@timestamp":"2025-01-01T12:00:0%dZ","hook":{"resource":{"addr":%q},%s}}`+"\n", e[0], second, address, e[1])
			}
			log, _ := read(text, len(text), nil)
			want := []applylog.Operation{{Address: address, Action: planfile.Read, Status: applylog.Succeeded}}
			if diff := cmp.Diff(want, log.Operations, cmpopts.IgnoreUnexported(applylog.Operation{})); diff != "" {
				t.Error(diff)
			}
		})
	}
}
