package drift_test

import (
	"strings"
	"testing"

	"github.com/tfreplan/tfreplan/internal/fixture"
	"github.com/tfreplan/tfreplan/pkg/drift"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

func TestAnArchiveThatTheReplanWroteAgain(t *testing.T) {
	const byReference = `file = abspath(data.archive_file.z.output_path)`
	for name, c := range map[string]struct {
		body, after string
		opts        drift.Options
		flows       bool
	}{
		"its path by reference":             {body: byReference, after: `{"file": "/work/app.zip"}`, flows: true},
		"its path written out":              {body: `file = "app.zip"`, after: `{"file": "app.zip"}`, flows: true},
		"its path in a provisioner":         {body: `provisioner "local-exec" { command = "up ${data.archive_file.z.output_path}" }`, after: `{}`, flows: true},
		"its path, and another file's hash": {body: byReference + "\nhash = filebase64sha256(\"other.zip\")", after: `{}`, flows: true},
		"its hash, which shows the change":  {body: byReference + "\nhash = data.archive_file.z.output_base64sha256", after: `{}`},
		"its hash by a function":            {body: byReference + "\nhash = filebase64sha256(\"app.zip\")", after: `{}`},
		"another file":                      {body: `file = "other.zip"`, after: `{"file": "other.zip"}`},
		"the approved plan is applied":      {body: byReference, after: `{}`, opts: drift.Options{ApplyApproved: true}},
		"the hash is ignored":               {body: byReference, after: `{}`, opts: ignoring(t, "data.archive_file.z:output_base64sha256")},
	} {
		t.Run(name, func(t *testing.T) {
			plan := func(hash string) *planfile.Plan {
				p := stepWith(c.body, `{}`)
				p.Changes[0].After = fixture.Value(c.after)
				p.State.Objects = append(p.State.Objects, fixture.Object("data.archive_file.z", `{"output_path": "./app.zip", "output_base64sha256": "`+hash+`"}`))
				return p
			}
			checkFlow(t, c.body, c.flows, drift.Compare(plan("1"), plan("2"), c.opts).Differences)
		})
	}
}

func TestAlteredFiles(t *testing.T) {
	const archive, upload = "data.archive_file.z", `{"file": "app.zip"}`
	for name, c := range map[string]struct {
		writer, approved, today string
		action                  planfile.Action
		after                   string
		altered                 bool
	}{
		"a create is given it":           {archive, "1", "2", planfile.Create, upload, true},
		"an update is given it":          {archive, "1", "2", planfile.Update, upload, true},
		"a replace is given it":          {archive, "1", "2", planfile.DeleteThenCreate, upload, true},
		"it is as approved":              {archive, "1", "1", planfile.Create, upload, false},
		"it is missing":                  {archive, "1", "", planfile.Create, upload, false},
		"the plan has no hash of it":     {archive, "", "2", planfile.Create, upload, false},
		"its receiver has no step":       {archive, "1", "2", planfile.NoOp, upload, false},
		"the step is given another file": {archive, "1", "2", planfile.Create, `{"file": "other.zip"}`, false},
		"the apply writes it":            {"archive_file.z", "1", "2", planfile.Create, upload, false},
		"its source writes no file":      {"data.x.z", "1", "2", planfile.Create, upload, false},
	} {
		t.Run(name, func(t *testing.T) {
			plan := planOf(fixture.Change("y_step.s", c.action, "null", c.after))
			plan.State.Objects = []planfile.Object{fixture.Object(c.writer, `{"output_path": "./app.zip", "output_base64sha256": "`+c.approved+`"}`)}
			got := drift.AlteredFiles(plan, func(path string) string { return map[string]string{"./app.zip": c.today}[path] })
			if !c.altered && len(got) > 0 || c.altered && (places(got) != "hidden-input data.archive_file.z output_path" || !strings.Contains(got[0].Message, "y_step.s is given")) {
				t.Errorf("altered should be %v; got %+v", c.altered, got)
			}
		})
	}
}
