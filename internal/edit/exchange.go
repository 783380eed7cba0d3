package edit

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/tfreplan/tfreplan/internal/config/eval"
	"github.com/tfreplan/tfreplan/internal/credential"
	"github.com/tfreplan/tfreplan/internal/gate"
	"github.com/tfreplan/tfreplan/internal/login"
	"github.com/tfreplan/tfreplan/internal/value"
	"github.com/tfreplan/tfreplan/internal/wire"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// During an apply, Terraform works out each step's arguments again, and fails half way if they are
// not the planned ones. So where a credential is exchanged, each planned value that is computed
// from it has to follow. This file finds those values.

// exchanges are the parts that get another value in the copy.
type exchanges struct {
	parts []exchanged
	// inputs are the data sources and variables as the copy has them, where that differs from the plan.
	inputs map[string]value.Value
	// byBlock indexes parts, and those of finished objects that hold the credential of an earlier round.
	byBlock map[string][]exchanged
	// exchange puts in the credentials that are too long to stand anywhere by chance.
	exchange func(string) string
}

// exchanged is a part with its new text, or with none if Terraform is to work it out.
type exchanged struct {
	planfile.Place
	text string
}

func (e *exchanges) add(one exchanged) {
	e.parts = append(e.parts, one)
	e.byBlock[login.BlockOf(one.Address)] = append(e.byBlock[login.BlockOf(one.Address)], one)
}

// reaching reports whether any of some sources is an exchanged part, and whether all such have a known text.
func (e *exchanges) reaching(sources []*eval.Source) (reached, known bool) {
	known = true
	for _, source := range sources {
		for _, one := range e.byBlock[login.BlockOf(source.Address)] {
			if source.Reaches(one.Address, one.Path) {
				reached, known = true, known && one.text != ""
			}
		}
	}
	return reached, known
}

// declare lists the parts for the gate, and returns those of the steps and those of the stored objects.
func (e *exchanges) declare(edits *gate.Edits) (steps, stored parts) {
	steps, stored = parts{}, parts{}
	for _, one := range e.parts {
		switch {
		case strings.HasPrefix(one.Address, "var."):
		case e.inputs[one.Address] != nil:
			stored[one.Address], edits.Swapped = append(stored[one.Address], part{one.Path, one.text}), append(edits.Swapped, one.Place)
		case one.text != "":
			steps[one.Address], edits.Swapped = append(steps[one.Address], part{one.Path, one.text}), append(edits.Swapped, one.Place)
		default:
			steps[one.Address], edits.Left = append(steps[one.Address], part{one.Path, wire.Unknown}), append(edits.Left, one.Place)
		}
	}
	return steps, stored
}

func (c *Copy) exchange() (*exchanges, error) {
	e := &exchanges{inputs: map[string]value.Value{}, byBlock: map[string][]exchanged{}}
	var rotations []credential.Rotation
	for _, r := range credential.Rotations(c.Frozen, c.successors) {
		// A JWT with other claims can still log a provider in: see overrideLogins.
		if r.AllowsTheSame() && !strings.HasPrefix(r.Old.Address, "var.") && c.CredentialsUsedFor(r.Old.Address) != 0 {
			rotations = append(rotations, r)
		}
	}
	for name, secret := range c.variables {
		rotations = append(rotations, credential.Exchange(name, value.Text(c.plan.Variables[strings.TrimPrefix(name, "var.")].Value), secret))
		e.inputs[name] = secret
		e.add(exchanged{planfile.Place{Address: name}, secret})
	}
	distinctive := slices.DeleteFunc(slices.Clone(rotations), func(r credential.Rotation) bool { return !r.IsDistinctive() })
	e.exchange = credential.Exchanger(distinctive)
	for _, object := range c.plan.State.Objects {
		if object.Data && len(rotations) > 0 {
			e.inResult(object, distinctive, rotations)
		}
	}
	c.noteFinished(e)
	return e, c.inSteps(e)
}

// inResult exchanges the credentials in a data source's result.
func (e *exchanges) inResult(object planfile.Object, distinctive, all []credential.Rotation) {
	value.Leaves(object.Attributes, func(path value.Path, leaf value.Value) {
		at, exchange := planfile.Place{Address: object.Address, Path: slices.Clone(path)}, e.exchange
		for _, r := range all {
			if !r.IsDistinctive() && at.Is(planfile.Place{Address: r.Old.Address, Path: r.Old.Path}) {
				exchange = credential.Exchanger(append(slices.Clip(distinctive), r))
			}
		}
		if text := value.Text(leaf); text != "" && exchange(text) != text {
			if e.inputs[at.Address] == nil {
				e.inputs[at.Address] = object.Attributes
			}
			e.inputs[at.Address] = wire.Put(e.inputs[at.Address], path, exchange(text))
			e.add(exchanged{at, exchange(text)})
		}
	})
}

// noteFinished finds the parts of finished objects that were given a credential. A pending step that
// copies one gets the credential of an earlier round, which is neither the approved nor the newest.
func (c *Copy) noteFinished(e *exchanges) {
	approved := c.opts.Approved
	if approved == c.Survey {
		return
	}
	all := &exchanges{byBlock: map[string][]exchanged{}, exchange: func(text string) string { return text }}
	for _, frozen := range approved.Frozen {
		if !frozen.Stored {
			all.add(exchanged{Place: planfile.Place{Address: frozen.Address, Path: frozen.Path}})
		}
	}
	for name := range c.variables {
		all.add(exchanged{Place: planfile.Place{Address: name}})
	}
	inputs := len(all.parts)
	all.spread(approved, approved.Pending(), func(planfile.Change, value.Path, []*eval.Source) (string, bool) { return "", true })
	for _, one := range all.parts[inputs:] {
		if !slices.ContainsFunc(c.Pending(), func(step planfile.Change) bool { return step.Address == one.Address && step.After != nil }) {
			e.byBlock[login.BlockOf(one.Address)] = append(e.byBlock[login.BlockOf(one.Address)], one)
		}
	}
}

// spread adds each planned value that the exchanged parts reach, also by way of other steps, and that
// judge says must change. judge gives its new text, or none if Terraform is to work it out.
func (e *exchanges) spread(survey *login.Survey, steps []planfile.Change, judge func(planfile.Change, value.Path, []*eval.Source) (text string, changes bool)) {
	judged := map[string]bool{}
	for found := -1; found != len(e.parts) && len(e.byBlock) > 0; {
		found = len(e.parts)
		for _, step := range steps {
			if step.After == nil || step.Data {
				continue
			}
			sourcesOf := survey.SourcesOf(step)
			if reached, _ := e.reaching(sourcesOf(nil)); !reached {
				continue
			}
			value.Leaves(step.After, func(path value.Path, leaf value.Value) {
				sources, name := sourcesOf(path), value.Join(step.Address, path)
				// A provider may repeat an argument in an attribute of its own, as kubernetes_manifest does in object.
				if text := value.Text(leaf); len(sources) == 0 && e.exchange(text) != text {
					sources = sourcesOf(nil)
				}
				// A null is not set, or write-only. Of an unknown string, Terraform may have recorded the start.
				if reached, _ := e.reaching(sources); !reached || judged[name] || leaf == nil || leaf == (planfile.Unknown{}) {
					return
				}
				if text, changes := judge(step, path, sources); changes {
					judged[name] = true
					e.add(exchanged{Place: planfile.Place{Address: step.Address, Path: slices.Clone(path)}, text: text})
				}
			})
		}
	}
}

func isOutside(source *eval.Source) bool {
	return source.Kind == eval.File || source.Kind == eval.WorkingDir
}

// inSteps finds the planned values that have to follow. Most are left to Terraform, which has all that
// they are computed from in the plan. One that also reads a file keeps its text, with the new
// credential in it, so that Terraform still notices if the file has been edited.
func (c *Copy) inSteps(e *exchanges) (failure error) {
	steps := slices.Concat(c.Pending(), slices.DeleteFunc(slices.Clone(c.plan.Outputs), func(o planfile.Change) bool { return o.Action == planfile.NoOp }))
	c.leaveIgnored(e, steps)
	e.spread(c.Survey, steps, func(step planfile.Change, path value.Path, sources []*eval.Source) (string, bool) {
		leaf := value.At(step.After, path...)
		text := e.exchange(value.Text(leaf))
		_, known := e.reaching(sources)
		switch holds := text != value.Text(leaf); {
		case slices.ContainsFunc(e.byBlock[login.BlockOf(step.Address)], func(one exchanged) bool { return one.Is(planfile.Place{Address: step.Address, Path: path}) }):
			return "", false // leaveIgnored has it
		case !slices.ContainsFunc(sources, isOutside), value.IsUnknown(leaf), holds && !known:
			return "", true
		case holds:
			return text, true
		case e.holds(value.At(step.After, value.UpToList(step.After, path)...)):
			return "", false // the evaluator cannot tell the elements of a list apart, and another one has the credential
		default:
			failure = fmt.Errorf("%s has a value that is computed from a credential and from a file or the working directory, and that cannot be shown to be unchanged. "+
				"To have it worked out again all the same, pass --ignore '%s:%s'", step.Address, step.Address, strings.Join(path[:min(1, len(path))], ""))
			return "", false
		}
	})
	return cmp.Or(failure, c.Err())
}

func (e *exchanges) holds(v value.Value) bool { return !value.Equal(value.MapText(v, e.exchange), v) }

// leaveIgnored leaves to Terraform each value that --ignore selects and that comes from a file or the
// checkout's path. If that has changed, the approved value cannot be written.
func (c *Copy) leaveIgnored(e *exchanges, steps []planfile.Change) {
	for _, step := range steps {
		value.Leaves(step.After, func(path value.Path, leaf value.Value) {
			if c.opts.Ignores(step.Address, path) && !step.Data && leaf != nil && leaf != (planfile.Unknown{}) && slices.ContainsFunc(c.SourcesOf(step)(path), isOutside) {
				e.add(exchanged{Place: planfile.Place{Address: step.Address, Path: slices.Clone(path)}})
			}
		})
	}
}

// overrideLogins handles the credentials that are known only by their use, such as a password from a secret
// store. The provider gets today's in its own block, and all else that reads the source keeps the approved value.
func (c *Copy) overrideLogins(overrides *login.Overrides, inputs map[string]value.Value) error {
	today := maps.Clone(inputs)
	for _, object := range c.plan.State.Objects {
		if now, known := c.today[object.Address]; known && !value.Equal(now, object.Attributes) && c.UsedFor(object.Address, nil)&login.ForLogin != 0 {
			today[object.Address] = now
		}
	}
	if maps.EqualFunc(today, inputs, value.Equal) {
		return nil
	}
	copied, current, seen := c.WorldWith(inputs), c.WorldWith(today), map[planfile.Provider]bool{}
	for _, step := range c.Pending() {
		if seen[step.Provider] {
			continue
		}
		seen[step.Provider] = true
		was, nth := copied.Provider(step.Provider), map[string]int{}
		for i, setting := range current.Provider(step.Provider) {
			name := value.FormatPath(setting.Path)
			secret, isText := setting.Term.Value().(string)
			switch nth[name]++; {
			case !credential.IsLogin(setting.Name()) || i < len(was) && eval.Same(was[i].Term, setting.Term):
			case !isText:
				return fmt.Errorf("the %s of provider %s has changed, and its new value cannot be worked out", value.FormatPath(setting.Written), path.Base(step.Provider.Source))
			default:
				overrides.SetLogin(step.Provider, setting.Path, nth[name]-1, secret)
			}
		}
	}
	return nil
}
