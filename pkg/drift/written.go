package drift

import (
	"path"
	"slices"
	"sync"

	"github.com/tfreplan/tfreplan/pkg/internal/address"
	"github.com/tfreplan/tfreplan/pkg/internal/eval"
	"github.com/tfreplan/tfreplan/pkg/internal/value"
	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/report"
)

// compareWrittenFiles finds a step that is given the path of a file which the re-plan has written with another content.
// The path is the same in both plans, so an edited zip would be uploaded unseen. That cannot happen when the approved
// plan is applied, because the approved file is then put back.
func (f *flows) compareWrittenFiles(matched []pair) {
	if f.opts.ApplyApproved {
		return
	}
	for _, addr := range allKeys(f.changed) {
		in := f.changed[addr]
		writer, writes := planfile.FileWriterOf(address.Parse(addr).Type())
		hash := delta{path: value.Path{writer.Hash}, approved: value.At(in.was, writer.Hash), fresh: value.At(in.now, writer.Hash)}
		if !writes || in.managed || hash.approved == nil || value.Equal(hash.approved, hash.fresh) {
			continue
		}
		file := path.Clean(value.Text(in.now, writer.Path))
		isGiven := receiversOf(addr, writer, file)
		readsFile := eval.Search[bool]{Pick: func(used eval.Source) []bool { return foundIf(used.Kind == eval.File && used.File.Name() == file) }}
		for _, p := range matched {
			step := p.fresh
			if !isGiven(step, f.now.block) {
				continue
			}
			// A step that is also given the file's hash shows the change itself.
			arguments := f.now.block(step.Address).At(nil, nil)
			changes := f.asApproved.changes.Between(f.asApproved.block(step.Address).At(nil, nil), arguments)
			if len(readsFile.In(arguments)) > 0 || slices.ContainsFunc(changes, func(s *source) bool { return s.address == addr }) {
				continue
			}
			to := sink{address: step.Address, path: func() value.Path { return nil }, wording: "the file that %s is given"}
			f.add(to, []*source{{kind: changedResult, address: addr, delta: hash}}, f.ignores(addr, hash.path) || f.ignores(step.Address, nil))
		}
	}
}

// AlteredFiles finds the files that a data source wrote when the plan was made, that a step is
// given, and that now have another content. For example, a later plan in the same directory has
// written the zip of an archive_file again. Terraform would upload that zip without a word.
//
// hashOf returns the SHA-256 of a file in base64, or "" if there is no such file.
func AlteredFiles(plan *planfile.Plan, hashOf func(path string) string) (altered []report.Difference) {
	world := sync.OnceValue(func() *eval.World { return eval.Load(plan).World(eval.InputsOf(plan)) })
	for _, object := range plan.State.Objects {
		writer, writes := planfile.FileWriterOf(object.Type)
		file, approved := value.Text(object.Attributes, writer.Path), value.Text(object.Attributes, writer.Hash)
		if !writes || !object.Data || approved == "" || slices.Contains([]string{"", approved}, hashOf(file)) {
			continue
		}
		isGiven := receiversOf(object.Address, writer, path.Clean(file))
		if i := slices.IndexFunc(plan.Changes, func(c planfile.Change) bool { return isGiven(&c, world().Block) }); i >= 0 {
			altered = append(altered, report.Difference{
				Kind: report.HiddenInput, Address: object.Address, Path: writer.Path,
				Message: "names a file that no longer has the approved content, and " + plan.Changes[i].Address + " is given that file",
				Cause:   "a later plan or a build has written the file again, or this checkout has an older one",
			})
		}
	}
	return altered
}

// receiversOf returns a test for the steps that are given the file which a data source writes.
func receiversOf(addr string, writer planfile.FileWriter, file string) func(step *planfile.Change, blockOf func(string) *eval.Block) bool {
	usesPath := eval.Search[bool]{Pick: func(used eval.Source) []bool {
		return foundIf(used.Address == addr && used.Covers(value.Path{writer.Path}))
	}}
	return func(step *planfile.Change, blockOf func(string) *eval.Block) bool {
		if isOutput(step) || !step.Action.Creates() && step.Action != planfile.Update {
			return false
		}
		given := len(usesPath.In(blockOf(step.Address).Operands())) > 0
		value.Leaves(step.After, func(_ value.Path, leaf value.Value) {
			given = given || value.Text(leaf) != "" && path.Clean(value.Text(leaf)) == file
		})
		return given
	}
}

// foundIf is the answer of a search that asks only whether there is such a source.
func foundIf(found bool) []bool {
	if found {
		return []bool{true}
	}
	return nil
}
