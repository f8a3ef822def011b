package result

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/policies/step"
)

// Event is one change to a member's record, and one line of a journal.
type Event struct {
	Cluster string `json:"cluster"`
	// Replace stands for all that went before. It comes before a member's first write, and at its end.
	Replace *Cluster `json:"replace,omitempty"`
	Reached int      `json:"reached,omitempty"`
	// Objects and Decisions are added, or take the place of their earlier versions.
	Objects   []Object   `json:"objects,omitempty"`
	Decisions []Decision `json:"decisions,omitempty"`
	// Retracted are decisions whose write is known not to have happened.
	Retracted []Decision      `json:"retracted,omitempty"`
	Leftovers []step.Leftover `json:"leftovers,omitempty"`

	Irreversible []string `json:"irreversible,omitempty"`
	// BackupParts is how many parts the member has in this run's archive by now.
	BackupParts int `json:"backupParts,omitempty"`
}

// Ledger builds a member's record from its events, during a run and when a journal is read back.
// It is not safe for concurrent use.
type Ledger struct {
	cluster      Cluster
	objects      table[types.UID, Object]
	decisions    table[decisionKey, Decision]
	leftovers    table[leftoverKey, step.Leftover]
	irreversible table[string, string]
}

// leftoverKey has no reason, so that the latest word on an object stands.
type leftoverKey struct{ group, kind, namespace, name string }

type decisionKey struct {
	uid                      types.UID
	action                   Action
	run, webhook, finalizers string
}

func (d *Decision) key() decisionKey {
	key := decisionKey{uid: d.UID, action: d.Action, run: d.Run, finalizers: strings.Join(d.Finalizers, ",")}
	if d.Bypass != nil {
		key.webhook = d.Bypass.Webhook
	}
	return key
}

// NewLedger starts from an earlier record.
func NewLedger(c Cluster) *Ledger {
	l := &Ledger{cluster: c}
	l.Apply(Event{Objects: c.Objects, Decisions: c.Decisions, Leftovers: c.Leftovers, Irreversible: c.Irreversible})
	return l
}

// Apply adds an event.
func (l *Ledger) Apply(e Event) {
	if e.Replace != nil {
		*l = *NewLedger(*e.Replace)
	}
	l.cluster.Reached = max(l.cluster.Reached, e.Reached)
	for _, o := range e.Objects {
		l.objects.put(o.UID, o)
	}
	for _, d := range e.Decisions {
		l.decisions.put(d.key(), d)
	}
	for _, d := range e.Retracted {
		l.decisions.remove(d.key())
	}
	for _, leftover := range e.Leftovers {
		l.leftovers.put(leftoverKey{leftover.Group, leftover.Kind, leftover.Namespace, leftover.Name}, leftover)
	}
	for _, sentence := range e.Irreversible {
		l.irreversible.put(sentence, sentence)
	}
	if e.BackupParts > 0 {
		l.cluster.AddBackups(map[string]int{l.cluster.Run: e.BackupParts})
	}
}

// SetID records the member's ID.
func (l *Ledger) SetID(id types.UID) { l.cluster.ID = id }

// Object returns the record of one object.
func (l *Ledger) Object(uid types.UID) (Object, bool) { return l.objects.get(uid) }

// Forget drops an object that turned out to be no target.
func (l *Ledger) Forget(uid types.UID) { l.objects.remove(uid) }

// Decision returns the version on record of the same decision.
func (l *Ledger) Decision(d Decision) (Decision, bool) { return l.decisions.get(d.key()) }

// Decisions returns the decisions so far.
func (l *Ledger) Decisions() []Decision { return l.decisions.list() }

// Cluster returns the record so far.
func (l *Ledger) Cluster() Cluster {
	c := l.cluster
	c.Objects, c.Decisions, c.Leftovers = l.objects.list(), l.decisions.list(), l.leftovers.list()
	c.Irreversible = l.irreversible.list()
	return c
}

// table keeps rows in the order of their first appearance.
type table[K comparable, V any] struct {
	index map[K]int
	rows  []*V
}

func (t *table[K, V]) get(key K) (row V, found bool) {
	if i, ok := t.index[key]; ok {
		return *t.rows[i], true
	}
	return row, false
}

func (t *table[K, V]) put(key K, row V) {
	if i, ok := t.index[key]; ok {
		*t.rows[i] = row
		return
	}
	if t.index == nil {
		t.index = map[K]int{}
	}
	t.index[key] = len(t.rows)
	t.rows = append(t.rows, &row)
}

func (t *table[K, V]) remove(key K) {
	if i, ok := t.index[key]; ok {
		t.rows[i] = nil
		delete(t.index, key)
	}
}

func (t *table[K, V]) list() []V {
	rows := slices.Grow([]V(nil), len(t.index))
	for _, row := range t.rows {
		if row != nil {
			rows = append(rows, *row)
		}
	}
	return rows
}
