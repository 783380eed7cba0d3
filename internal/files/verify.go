package files

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/tfreplan/tfreplan/internal/config/eval"
	"github.com/tfreplan/tfreplan/internal/value"
	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/report"
)

// doubt is a sign that a function no longer gives what was planned, so that Terraform would fail half way. Most
// signs are no proof: a provider may rewrite the value that it is given. A fresh plan then settles it.
type doubt struct {
	file           string
	step, argument string
	record         eval.Record
	missing        bool
	call           *eval.FileCall
}

// addEvaluated lists the files that a step's functions and provisioners read, and notes the doubts about them.
func (l *List) addEvaluated(step planfile.Change) {
	block := l.world().Block(step.Address)
	terms := block.Given(step)
	terms["provisioner"], terms["for_each"] = block.Commands(step), block.Existence()
	l.addCommands(step, terms["provisioner"].Texts())
	for argument, term := range terms {
		planned := value.At(step.After, argument)
		ignored := func(at value.Path) bool { return l.Ignores.Ignores(step.Address, at) }
		unplanned := term.Unplanned(planned, value.Path{argument}, &l.calls, ignored)
		for _, call := range l.calls.In(term) {
			d := doubt{file: l.relative(call.Name()), step: step.Address, argument: argument, record: l.recordOf(call), missing: call.Missing, call: call}
			if call.Function == "fileset" && call.Name() != "" {
				l.add(step.Address, call.Name(), Names)
			} else if stat(l.Resolve(call.Name())).IsRegular() {
				if f := l.add(step.Address, call.Name(), Plain); f != nil {
					f.computed = true
				}
			}
			switch {
			case call.Name() == "" || d.file == "" || l.Ignores.IgnoresFile(d.file) || d.record == eval.SameResult:
			case d.record == eval.NotRendered && (ignored(value.Path{argument}) || planned != nil && !value.HasUnknown(planned)): // Terraform compares it
			case d.missing || d.record != eval.NoRecord || slices.Contains(unplanned, call):
				l.doubts = append(l.doubts, d)
			}
		}
	}
}

// recordOf remembers its answers, since all instances of a block share the call in its for_each.
func (l *List) recordOf(call *eval.FileCall) eval.Record {
	if _, known := l.records[call]; !known {
		l.records[call] = call.Record(l.plan.FunctionResults, l.results)
	}
	return l.records[call]
}

// Finding is a file that is not as approved.
type Finding struct {
	report.Difference
	// Mendable is set if planning again may build the file, or show that it is in order.
	Mendable bool
	// IsDoubt is set if it is no more than a doubt.
	IsDoubt bool
}

func finding(name, message, reader string) Finding {
	return Finding{Difference: report.Difference{Kind: report.File, Address: name, Message: message + ", and " + reader + " reads it"}}
}

// Evidence is what a verification may rest on beside the disk.
type Evidence struct {
	// Fresh is a plan that was made of today's files, or nil.
	Fresh *planfile.Plan
	// Swapped are the credentials that the apply will have in place of the approved ones.
	Swapped []planfile.Place
}

// Verify compares the files with their approved hashes, and what functions make of them with the planned values.
func (l *List) Verify(evidence Evidence) (findings []Finding) {
	judged := map[string]bool{}
	for _, f := range l.Files {
		for name := range f.Hashes {
			judged[name] = judged[name] || f.Kind != Names
		}
		if f.Hashes != nil {
			judged[f.Path] = true
			findings = append(findings, l.verifyHashes(f)...)
		}
	}
	for _, d := range l.doubts {
		if found := l.judge(d, evidence); found.Address != "" && !judged[d.file] && !l.written[d.file] {
			judged[d.file], findings = true, append(findings, found)
		}
	}
	slices.SortFunc(findings, func(a, b Finding) int { return strings.Compare(a.Address, b.Address) })
	return slices.CompactFunc(findings, func(a, b Finding) bool { return a.Address == b.Address })
}

func (l *List) verifyHashes(f *File) (findings []Finding) {
	today, err := l.hashes(f)
	if err != nil {
		return []Finding{finding(f.Path, "cannot be read ("+err.Error()+")", f.Steps[0])}
	}
	for _, name := range value.Names(f.Hashes, today) {
		found := finding(name, "was edited after approval", f.Steps[0])
		switch left, isOwnWork := l.OwnWork[name]; {
		case today[name] == f.Hashes[name] || isOwnWork && today[name] == left || l.Ignores.IgnoresFile(name):
			continue
		case today[name] == "":
			found = finding(name, "is missing", f.Steps[0])
			if found.Mendable = l.hasBuilder(); found.Mendable || f.Kind == Archive {
				found.Cause = "this checkout lacks it and, if planning builds it, its sources no longer give the approved content"
			}
		case f.Hashes[name] == "":
			found = finding(name, "was added after approval", f.Steps[0])
		case f.Kind == Archive:
			found = finding(name, "no longer has the approved content", f.Steps[0])
			found.Cause = "a later plan or a build has written it again, or its sources were edited"
		}
		if (f.Kind == Plain || f.Kind == Glob) && !f.computed { // without a function's file, the apply would fail half way
			found.Ignore = "file:" + name
		}
		found.Mendable = found.Mendable || f.Kind == Archive
		findings = append(findings, found)
	}
	return findings
}

// hasBuilder reports whether planning runs a program of the user's, which may write any file.
func (l *List) hasBuilder() bool {
	return slices.ContainsFunc(l.plan.State.Objects, func(o planfile.Object) bool { return o.Data && o.Type == "external" })
}

// judge returns the zero Finding for a doubt that the evidence removes.
func (l *List) judge(d doubt, evidence Evidence) Finding {
	switch {
	case d.record == eval.OtherResult && d.call.Function != "fileset": // Terraform may match a pattern otherwise than we do
		return finding(d.file, "was edited after approval", d.step)
	case d.record == eval.NotRendered:
		// Terraform records a call under its arguments. With another token in them, it would not notice an edit.
		search := eval.Search[bool]{Pick: eval.Only(func(used eval.Source) bool {
			return slices.ContainsFunc(evidence.Swapped, func(at planfile.Place) bool { return used.Reaches(at.Address, at.Path) })
		})}
		if len(search.In(d.call.Arguments())) == 0 {
			return Finding{}
		}
		found := finding(d.file, "is a template that is given a new credential, so without a seal it cannot be shown to be unchanged", d.step)
		found.Recurs, found.Ignore = true, "file:"+d.file
		return found
	case evidence.Fresh != nil && l.confirms(evidence.Fresh, d):
		return Finding{}
	}
	found := finding(d.file, "no longer gives the approved value", d.step)
	if d.missing {
		found = finding(d.file, "is missing", d.step)
	}
	found.Mendable, found.IsDoubt = true, true
	return found
}

// confirms reports whether a fresh plan has the approved value where there was a doubt, and the approved result of each call.
func (l *List) confirms(fresh *planfile.Plan, d doubt) bool {
	for call, result := range l.plan.FunctionResults {
		if now, made := fresh.FunctionResults[call]; now != result && (made || d.record == eval.ResultNotFound) {
			return false
		}
	}
	planned := func(plan *planfile.Plan) value.Value {
		if i := slices.IndexFunc(plan.Changes, func(c planfile.Change) bool { return c.Address == d.step && c.Deposed == "" }); i >= 0 {
			return value.At(plan.Changes[i].After, d.argument)
		}
		return nil
	}
	// As text, an unknown string shows its known start. Planning does not evaluate a provisioner.
	return fmt.Sprint(planned(l.plan)) == fmt.Sprint(planned(fresh)) && (!d.missing || d.argument != "provisioner")
}

// Unapproved returns the files that have appeared since an earlier listing, and of which nothing shows the
// approved content. A data source has then built them from today's sources, as in a checkout that lacked them.
func (l *List) Unapproved(earlier *List) (findings []Finding) {
	for _, f := range l.Files {
		if earlier.byPath[f.Path] == nil && f.Kind == Plain && f.Hashes == nil && !f.computed {
			found := finding(f.Path, "is missing, and without a seal nothing shows that planning again builds the approved one", f.Steps[0])
			found.Recurs, found.Ignore = true, "file:"+f.Path
			findings = append(findings, found)
		}
	}
	return findings
}

// hashes returns the SHA-256 of each file that an entry stands for, by path. What does not exist has none.
func (l *List) hashes(f *File) (map[string]string, error) {
	hashes, names := map[string]string{}, []string{f.Path}
	switch f.Kind {
	case Chart:
		return hashes, l.hashChart(f.Path, f.FetchesDependencies, hashes)
	case Glob, Names:
		names = l.matching(f.Path)
	}
	for _, name := range names {
		if f.Kind == Names {
			hashes[name] = anyContent
		} else if sum, err := Hash(l.Resolve(name)); err != nil {
			return nil, err
		} else if sum != "" {
			hashes[name] = sum
		}
	}
	return hashes, nil
}

// anyContent stands in for the hash of a file whose content does not count.
const anyContent = "any"

// Changed returns today's hash, or "", of each file that is no longer as sealed. After an apply, that is the work of its steps.
func (l *List) Changed() map[string]string {
	changed := map[string]string{}
	for _, f := range l.Files {
		if f.Hashes == nil || f.Kind == Archive || f.Kind == Names {
			continue
		}
		today, _ := l.hashes(f) // a later run reports what cannot be read
		for _, name := range value.Names(f.Hashes, today) {
			if today[name] != f.Hashes[name] {
				changed[name] = today[name]
			}
		}
	}
	return changed
}

// Displaced returns the archives whose path now has another content, such as that of a later plan, in the form of Kept.
func (l *List) Displaced() map[string]string {
	paths := map[string]string{}
	for _, f := range l.archives {
		if sum, _ := Hash(l.Resolve(f.Path)); sum != "" && sum != f.Hashes[f.Path] {
			paths[l.Resolve(f.Path)] = ""
		}
	}
	return paths
}

// Hash returns the SHA-256 of a file in hexadecimal, or "" if there is no such file.
func Hash(name string) (string, error) {
	if info, err := os.Stat(name); errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err == nil && !info.Mode().IsRegular() {
		return "", errors.New("it is not a regular file")
	}
	file, err := os.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return hashOf(file)
}

func hashOf(content io.Reader) (string, error) {
	sum := sha256.New()
	_, err := io.Copy(sum, content)
	return hex.EncodeToString(sum.Sum(nil)), err
}

// Kept returns each file that a re-plan has to leave as it was, with its approved hash if that is known.
func (l *List) Kept() map[string]string {
	kept := map[string]string{}
	for _, f := range slices.Concat(l.Files, slices.Collect(maps.Values(l.archives))) {
		if f.Kind == Names {
			continue
		}
		today, _ := l.hashes(f) // Verify reports what cannot be read
		for _, name := range value.Names(f.Hashes, today) {
			kept[l.Resolve(name)] = f.Hashes[name]
		}
	}
	return kept
}
