package eval

import (
	"time"

	"github.com/tfreplan/tfreplan/internal/address"
	"github.com/tfreplan/tfreplan/internal/value"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// Inputs are all that an expression can refer to, beside the configuration.
type Inputs struct {
	// Objects holds, by the address of each instance, what a reference to a resource, a data source
	// or an ephemeral resource gives. A data source or ephemeral resource that is missing or
	// planfile.Unknown is read during the apply, and so stands for a formula of its arguments.
	Objects   map[string]value.Value
	Variables map[string]value.Value
	// Time is what plantimestamp() gives.
	Time time.Time
	// Dir, if set, is the absolute path of the root module, in which functions then read today's files. Cwd is path.cwd.
	Dir, Cwd string
}

// InputsOf returns the inputs that Terraform had when it made a plan. The caller may change them.
func InputsOf(plan *planfile.Plan) Inputs {
	in := Inputs{Objects: make(map[string]value.Value, len(plan.State.Objects)), Variables: map[string]value.Value{}, Time: plan.Created}
	for name, variable := range plan.Variables {
		if !variable.Ephemeral {
			in.Variables[name] = variable.Value
		}
	}
	for _, object := range plan.State.Objects {
		in.Objects[object.Address] = object.Attributes
	}
	for _, change := range plan.Changes {
		switch action := change.Action; {
		case change.Deposed != "":
		case action == planfile.Read:
			in.Objects[change.Address] = planfile.Unknown{}
		case action == planfile.Update || action.Creates():
			in.Objects[change.Address] = change.After
		case (action == planfile.Delete || action == planfile.Forget) && plan.Mode != planfile.Destroy:
			delete(in.Objects, change.Address)
		}
	}
	return in
}

// World is a configuration under one set of inputs. It is not safe for concurrent use.
type World struct {
	*Config
	inputs Inputs
	last   *Block
	root   *instance
	// repeated lists the keys of the instances in the inputs, by the address that they share.
	// byBlock lists those addresses, by the block that they share.
	repeated, byBlock map[string][]string
	results           map[resultKey]result

	outcome outcome // of the expression that is being evaluated
	// spent is what the current question has used of its budget.
	spent float64
	depth int
}

// World returns the configuration under the given inputs, which must not change afterwards.
func (c *Config) World(inputs Inputs) *World {
	w := &World{Config: c, inputs: inputs, results: map[resultKey]result{}}
	w.root = &instance{World: w, module: c.module(nil), children: map[address.Part]*instance{}}
	return w
}

// outcome says whether an expression gives an error, which is what try and can need to know.
type outcome struct {
	failed bool    // it is sure to
	doubts []*Term // it may, and these decide
}

type resultKey struct {
	of   any
	rest string
}

type result struct {
	term *Term
	outcome
}

// fail notes that the expression being evaluated is sure to give an error. t is a formula for the error.
func (w *World) fail(t *Term) *Term {
	w.outcome.failed = true
	return t
}

// mayFail notes that t decides whether the expression being evaluated gives an error.
func (w *World) mayFail(t *Term) *Term {
	w.outcome.doubts = append(w.outcome.doubts, t)
	return t
}

// apart evaluates something whose errors are not those of the expression around it.
func (w *World) apart(evaluate func() *Term) (*Term, outcome) {
	around := w.outcome
	w.outcome = outcome{}
	t := evaluate()
	inside := w.outcome
	w.outcome = around
	return t, inside
}

// perhaps evaluates an expression whose errors count only if the apply comes to use it.
func (s scope) perhaps(e expression) *Term {
	t, inside := s.apart(func() *Term { return s.eval(e) })
	if s.outcome.doubts = append(s.outcome.doubts, inside.doubts...); inside.failed {
		s.mayFail(t)
	}
	return t
}

// once evaluates something the first time that its key is seen. Later it repeats the result and the outcome.
// It has a budget of its own, or the same inputs could give a value in one World and a formula in another, by what each was asked before.
func (w *World) once(of any, rest string, evaluate func() *Term) *Term {
	key := resultKey{of, rest}
	done, ok := w.results[key]
	if !ok {
		around := w.spent
		w.spent, w.depth = 0, w.depth+1
		if done.term, done.outcome = w.apart(evaluate); len(done.doubts) > 1 {
			done.doubts = []*Term{group(done.doubts...)}
		}
		w.results[key], w.spent, w.depth = done, around, w.depth-1
	}
	w.outcome = outcome{w.outcome.failed || done.failed, append(w.outcome.doubts, done.doubts...)}
	return done.term
}

// listInstances fills in repeated and byBlock.
func (w *World) listInstances() {
	if w.repeated != nil {
		return
	}
	w.repeated, w.byBlock = map[string][]string{}, map[string][]string{}
	for _, addr := range value.Keys(w.inputs.Objects) {
		parsed := address.Parse(addr)
		shared := addr
		if key := parsed.Resource.Key; parsed.Resource.Keyed {
			shared = addr[:max(0, len(addr)-len(address.KeySuffix(key, addr[len(addr)-2] != '"')))]
		}
		if w.repeated[shared] == nil {
			w.byBlock[parsed.Block()] = append(w.byBlock[parsed.Block()], shared)
		}
		w.repeated[shared] = append(w.repeated[shared], parsed.Resource.Key)
	}
}

// budget bounds the size of a value that is handed to go-cty, and the work on one argument, local, variable or
// output. What does not fit stays a formula. A byte of text costs 1, and a part of a value or a step costs partCost.
const (
	budget   = 16 << 20
	partCost = 16
)

// afford takes a cost out of the budget, if it fits.
func (w *World) afford(cost float64) bool {
	fits := w.spent+cost <= budget
	if fits {
		w.spent += cost
	}
	return fits
}

func (w *World) affordSteps(n int) bool { return n <= 0 || w.afford(float64(n)*partCost) }
