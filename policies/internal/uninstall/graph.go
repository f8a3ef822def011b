package uninstall

import "k8s.io/apimachinery/pkg/types"

// maxEarlyGroups bounds the steps that a long chain of references makes. What is left goes together.
const maxEarlyGroups = 8

type edge struct{ first, then types.UID }

// graph orders objects: an owner before its dependents, and an object before those that it names.
type graph struct {
	nodes           []*Object
	index           map[types.UID]bool
	owning, namings map[edge]bool
}

func newGraph() *graph {
	return &graph{index: map[types.UID]bool{}, owning: map[edge]bool{}, namings: map[edge]bool{}}
}

func (g *graph) has(uid types.UID) bool { return g.index[uid] }

// add takes in this very object. One that a controller puts back has another UID, and is left to a later step.
func (g *graph) add(o *Object) {
	if !g.has(o.Live.UID) {
		exact := *o
		exact.UID = o.Live.UID
		g.index[exact.UID], g.nodes = true, append(g.nodes, &exact)
	}
}

func (g *graph) owns(owner, dependent types.UID) { g.owning[edge{owner, dependent}] = true }

func (g *graph) names(source, named types.UID) { g.namings[edge{source, named}] = true }

// groups returns the objects in as few groups as the order allows. Objects in a cycle go together.
func (g *graph) groups() (groups [][]*Object) {
	after, waiting := map[types.UID][]types.UID{}, map[types.UID]int{}
	order := func(e edge) {
		after[e.first] = append(after[e.first], e.then)
		waiting[e.then]++
	}
	for e := range g.owning {
		order(e)
	}
	for e := range g.namings {
		if back := (edge{e.then, e.first}); !g.owning[back] && !g.namings[back] {
			order(e)
		}
	}
	for rest := g.nodes; len(rest) > 0; {
		free := func(o *Object) bool { return waiting[o.UID] == 0 }
		group := where(rest, free)
		if len(group) == 0 || len(groups) == maxEarlyGroups-1 {
			return append(groups, rest)
		}
		groups, rest = append(groups, group), where(rest, func(o *Object) bool { return !free(o) })
		for _, o := range group {
			for _, uid := range after[o.UID] {
				waiting[uid]--
			}
		}
	}
	return groups
}
