package render

import "slices"

const maxExamples = 4

// tally counts things by a key. They are added member by member.
type tally[K comparable] struct {
	index  map[K]*group[K]
	groups []*group[K]
}

type group[K comparable] struct {
	key      K
	count    int
	members  []string
	examples []string
}

// add calls example, if there is one, only for the first few of each key.
func (t *tally[K]) add(key K, member string, example func() string) {
	g := t.index[key]
	if g == nil {
		if t.index == nil {
			t.index = map[K]*group[K]{}
		}
		g = &group[K]{key: key}
		t.index[key], t.groups = g, append(t.groups, g)
	}
	g.count++
	if len(g.members) == 0 || g.members[len(g.members)-1] != member {
		g.members = append(g.members, member)
	}
	if example != nil && len(g.examples) < maxExamples {
		g.examples = append(g.examples, example())
	}
}

func (t *tally[K]) largestFirst() []*group[K] {
	return slices.SortedStableFunc(slices.Values(t.groups), func(a, b *group[K]) int { return b.count - a.count })
}

// where names the only member, or counts them.
func (g *group[K]) where() string {
	if len(g.members) == 1 {
		return g.members[0]
	}
	return plural(len(g.members), "member")
}
