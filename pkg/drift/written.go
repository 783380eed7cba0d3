package drift

import (
	"path"
	"slices"

	"github.com/tfreplan/tfreplan/pkg/internal/address"
	"github.com/tfreplan/tfreplan/pkg/internal/eval"
	"github.com/tfreplan/tfreplan/pkg/internal/value"
	"github.com/tfreplan/tfreplan/pkg/planfile"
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
		usesPath := eval.Search[bool]{Pick: func(used eval.Source) []bool {
			return foundIf(used.Address == addr && used.Covers(value.Path{writer.Path}))
		}}
		readsFile := eval.Search[bool]{Pick: func(used eval.Source) []bool { return foundIf(used.Kind == eval.File && used.File.Name() == file) }}
		for _, p := range matched {
			step := p.fresh
			if isOutput(step) || !step.Action.Creates() && step.Action != planfile.Update {
				continue
			}
			block := f.now.block(step.Address)
			given := len(usesPath.In(block.Operands())) > 0
			value.Leaves(step.After, func(_ value.Path, leaf value.Value) {
				given = given || value.Text(leaf) != "" && path.Clean(value.Text(leaf)) == file
			})
			if !given {
				continue
			}
			// A step that is also given the file's hash shows the change itself.
			arguments := block.At(nil, nil)
			changes := f.asApproved.changes.Between(f.asApproved.block(step.Address).At(nil, nil), arguments)
			if len(readsFile.In(arguments)) > 0 || slices.ContainsFunc(changes, func(s *source) bool { return s.address == addr }) {
				continue
			}
			to := sink{address: step.Address, path: func() value.Path { return nil }, wording: "the file that %s is given"}
			f.add(to, []*source{{kind: changedResult, address: addr, delta: hash}}, f.ignores(addr, hash.path) || f.ignores(step.Address, nil))
		}
	}
}

// foundIf is the answer of a search that asks only whether there is such a source.
func foundIf(found bool) []bool {
	if found {
		return []bool{true}
	}
	return nil
}
