package eval

import (
	"slices"

	"github.com/tfreplan/tfreplan/internal/address"
	"github.com/tfreplan/tfreplan/internal/value"
)

// SourceKind says what a Source is a part of.
type SourceKind byte

// The kinds of Source.
const (
	Object     SourceKind = iota // a resource, a data source or an ephemeral resource
	Self                         // the object that a destroy-time provisioner is given
	Variable                     // a root variable, with the address var.NAME
	PlanTime                     // plantimestamp()
	WorkingDir                   // path.cwd or abspath
	File                         // a function that reads a file
	MadeAnew                     // one call of uuid, timestamp or bcrypt, which gives another result in each apply
)

// Source is something outside the configuration that a term is computed from.
type Source struct {
	Kind SourceKind
	// Address is that of one instance. Where we do not know the instance keys, it lacks them.
	Address string
	// Path leads to the part that is used, with all that lies below it.
	Path value.Path
	// KeysOnly is set if only the length or the keys of that part are used.
	KeysOnly bool
	File     *FileCall
}

func (s Source) child(key string) Source {
	s.Path = value.Extend(s.Path, key)
	return s
}

// Reaches reports whether the part that is used may include a part of one instance. A nil path
// stands for any part. A source that lacks an instance key stands for every instance.
func (s Source) Reaches(addr string, path value.Path) bool {
	if overlaps := !s.KeysOnly && value.Overlap(path, s.Path); !overlaps || addr == s.Address {
		return overlaps
	}
	used, other := address.Parse(s.Address), address.Parse(addr)
	selects := func(used, other address.Part) bool {
		return used.Name == other.Name && (!used.Keyed || used.Key == other.Key)
	}
	return slices.EqualFunc(used.Modules, other.Modules, selects) && selects(used.Resource, other.Resource)
}

// Search finds the sources of terms. It remembers what it has visited, so
// asking about many terms that share their parts costs no more than asking about one.
type Search[T comparable] struct {
	// Pick returns what is to be reported of a source, which is often nothing.
	Pick func(Source) []T
	// Limit, unless it is 0, is the most that is reported for one term.
	Limit int
	found map[[2]*content][]T
}

// Only returns a Pick for a search that asks only whether there is a source of some sort.
func Only(isWanted func(Source) bool) func(Source) []bool {
	return func(s Source) []bool {
		if isWanted(s) {
			return []bool{true}
		}
		return nil
	}
}

// In returns what Pick makes of each source that can reach a term.
func (s *Search[T]) In(t *Term) []T { return s.Between(t, nil) }

// Between is In for the sources of two terms, but leaves out each part in which they are the Same.
func (s *Search[T]) Between(a, b *Term) []T {
	if !a.hasSource() && !b.hasSource() || Same(a, b) {
		return nil
	}
	var pair [2]*content
	var from [2]*Term
	for i, t := range []*Term{a, b} {
		if t != nil {
			pair[i], from[i] = t.content, t.from
		}
	}
	found, done := s.found[pair]
	if !done {
		if found = s.inside(pair); s.found == nil {
			s.found = map[[2]*content][]T{}
		}
		s.found[pair] = found
	}
	return s.union(found, s.Between(from[0], from[1]))
}

// inside searches two contents, either of which may be nil. It pairs their parts by key or by position.
func (s *Search[T]) inside(pair [2]*content) []T {
	var lists [][]T
	var parts [][2]*Term
	positions := map[string]int{}
	for side, c := range pair {
		if c == nil {
			continue
		}
		if c.source != nil {
			if lists = append(lists, s.Pick(*c.source)); c.kind.isCollection() {
				continue // the source covers its elements
			}
		}
		for i, part := range c.parts {
			if c.kind == object {
				position, paired := positions[c.keys[i]]
				if !paired {
					position = len(parts)
				}
				positions[c.keys[i]], i = position, position
			}
			if i == len(parts) {
				parts = append(parts, [2]*Term{})
			}
			parts[i][side] = part
		}
	}
	for _, part := range parts {
		lists = append(lists, s.Between(part[0], part[1]))
	}
	return s.union(lists...)
}

func (s *Search[T]) union(lists ...[]T) (all []T) {
	if lists = slices.DeleteFunc(lists, func(list []T) bool { return len(list) == 0 }); len(lists) == 1 {
		return slices.Clip(lists[0])
	}
	seen := map[T]bool{}
	for _, list := range lists {
		for _, found := range list {
			if !seen[found] && (s.Limit == 0 || len(all) < s.Limit) {
				seen[found], all = true, append(all, found)
			}
		}
	}
	return all
}
