package e2e

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

const ruleDeleteGadgets = `
- name: gadgets
  delete: [{resource: gadgets.example.com, version: v1, kind: Gadget, all: true}]`

// together holds the requests that match first until one that matches second has come, from the first write on. A run that
// sends the second only after it has an answer to the first fails.
func (s ruleScene) together(first, second func(*sandbox.Exchange) bool, onFirstWrite func()) {
	var written atomic.Bool
	arrived := make(chan struct{})
	arrive := sync.OnceFunc(func() { close(arrived) })
	s.intercept(func(x *sandbox.Exchange) {
		switch {
		case x.IsWrite() && !written.Swap(true):
			onFirstWrite()
		case !written.Load():
		case second(x):
			arrive()
		case first(x):
			select {
			case <-arrived:
			case <-x.Request.Context().Done():
			}
		}
	})
}

func isCall(verb, resource string) func(*sandbox.Exchange) bool {
	return func(x *sandbox.Exchange) bool { return x.Is(verb, resource) }
}

func TestReadsProveAKindAbsentAgainInOneRoundTrip(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.add("Widget", "default/a", "")
	s.together(isCall("list", "gadgets"), isCall("get", "customresourcedefinitions"), func() {})

	run := s.sweep(ruleDeleteWidgets + ruleDeleteGadgets).ends(result.Deleted)

	assert.Equal(t, []string{"gadgets.example.com"}, run.member().Absent)
}

func TestReadsFindAKindThatWasAbsentAtTheLastLook(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.add("Widget", "default/a", "")
	install := sync.OnceFunc(func() {
		s.member.Install(sandbox.CRD{Name: "gadgets.example.com", Kind: "Gadget"})
		s.member.Apply("apiVersion: example.com/v1\nkind: Gadget\nmetadata: {namespace: default, name: late}")
	})
	s.beforeFirstWrite(func(string) { install() })

	s.sweep(ruleDeleteWidgets + ruleDeleteGadgets).ends(result.Deleted)

	assert.Empty(t, s.member.Keys("gadgets.example.com"))
}

func TestReadsAfterAConflictGoOutTogether(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.add("Widget", "default/a", "")
	s.together(isCall("list", ruleWidgets), isCall("get", "namespaces"), func() { s.add("Widget", "default/a", "labels: {changed: 'yes'}") })

	s.sweep(ruleDeleteWidgets).ends(result.Deleted)

	assert.Len(t, s.writes(), 2)
	assert.Empty(t, s.member.Keys(ruleWidgets))
}

func TestReadsOfBodiesServeAGuardToo(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.add("Widget", "default/a", "", "spec: {size: 1}")
	s.add("Widget", "default/b", "", "spec: {size: 2}")
	var metadataLists atomic.Int64
	s.intercept(func(x *sandbox.Exchange) {
		if x.Is("list", ruleWidgets) && x.Namespace == "" && strings.Contains(x.Request.Header.Get("Accept"), "PartialObjectMetadata") {
			metadataLists.Add(1)
		}
	})

	run := s.plan(`
- name: small
  delete: [{resource: widgets.example.com, where: object.spec.size == 1}]
  unless: [{exists: {resource: widgets.example.com, all: true}, match: object.metadata.name == other.metadata.name + "-copy"}]`).ends(result.Planned)

	assert.Equal(t, ruleFates{"Widget default/a": result.ObjectPlanned}, run.fates())
	assert.Zero(t, metadataLists.Load())
}
