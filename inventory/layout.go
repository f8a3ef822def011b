package inventory

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
)

const annotationPrefix = "fleetsweep.io/"

// errNotServed says that the hub is known not to have a layout's kind.
var errNotServed = errors.New("the hub does not serve")

// hub is where a layout reads from.
type hub struct {
	reader *kube.Reader
	config *rest.Config
	trust  kube.Trust
	// namespace is empty for all of them.
	namespace string
	// only, if set, limits a list of all namespaces to these.
	only []string
}

// layout is a Source that has one object on the hub, its record, for each member.
type layout struct {
	hub
	resource kube.Resource
	selector string
	// listBodies is for a layout whose names are not in the metadata.
	listBodies bool
	// identify, if set, names a member otherwise than its record is named, and says whether it is the hub.
	identify func(record *kube.Object) (name string, isHub bool)
	// credentials returns a vetted config, or an error for Entry.Err.
	credentials func(ctx context.Context, record *kube.Object) (*rest.Config, error)
}

func (l *layout) String() string {
	if l.selector == "" {
		return l.resource.String()
	}
	return l.resource.String() + " labelled " + l.selector
}

// records lists the members' inventory objects.
func (l *layout) records(ctx context.Context) (records []*kube.Object, _ error) {
	namespaces := l.only
	if len(namespaces) == 0 {
		namespaces = []string{l.namespace}
	}
	for _, namespace := range namespaces {
		list, err := l.reader.List(ctx, kube.Query{Resource: l.resource, Namespace: namespace, Selector: l.selector, Body: l.listBodies})
		if err != nil {
			return nil, err
		}
		if list.Absent {
			return nil, fmt.Errorf("%w %s: check --from and --context", errNotServed, l.resource)
		}
		records = append(records, list.Items...)
	}
	return records, nil
}

func (l *layout) List(ctx context.Context) ([]Member, error) {
	records, err := l.records(ctx)
	if err != nil {
		return nil, err
	}
	members := make([]Member, len(records))
	uses := make(map[string]int, len(members))
	for i, record := range records {
		members[i] = l.member(record)
		uses[members[i].Name]++
	}
	for i, m := range members {
		if uses[m.Name] > 1 {
			members[i].Name = qualifiedName(m)
		}
	}
	slices.SortFunc(members, func(a, b Member) int { return strings.Compare(a.Name, b.Name) })
	for i := 1; i < len(members); i++ {
		if a, b := members[i-1], members[i]; a.Name == b.Name {
			return nil, fmt.Errorf("%s %s and %s both name their cluster %q: rename one", l.resource, a.Record.Name, b.Record.Name, a.Name)
		}
	}
	return members, nil
}

// qualifiedName tells apart the members whose records give them the same name.
func qualifiedName(m Member) string { return m.Name + "@" + m.Record.Name }

func (l *layout) Load(ctx context.Context, listed Member) (Entry, error) {
	if listed.Record == nil {
		return Entry{}, ErrGone
	}
	record, err := l.reader.Get(ctx, l.resource, listed.Record.Namespace, listed.Record.Name)
	if errors.Is(err, kube.ErrNotFound) {
		return Entry{}, ErrGone
	} else if err != nil {
		return Entry{}, err
	}
	return l.entry(ctx, listed, record)
}

// entry returns a listed member as its whole record has it.
func (l *layout) entry(ctx context.Context, listed Member, record *kube.Object) (Entry, error) {
	selector, err := labels.Parse(l.selector)
	if err != nil {
		return Entry{}, err
	}
	entry := Entry{Member: l.member(record)}
	if !selector.Matches(labels.Set(record.Labels)) || listed.Name != entry.Name && listed.Name != qualifiedName(entry.Member) {
		return Entry{}, ErrGone
	}
	entry.Name = listed.Name
	if entry.Config, entry.Err = l.credentials(ctx, record); entry.Err != nil && ctx.Err() != nil {
		return Entry{}, ctx.Err()
	}
	// A hub that fails says nothing about the member's credentials.
	if failure, ok := errors.AsType[*kube.Error](entry.Err); ok && !apierrors.IsForbidden(failure) {
		return Entry{}, failure
	}
	return entry, nil
}

func (l *layout) member(record *kube.Object) Member {
	m := Member{
		Name: record.Name, Labels: record.Labels, Created: record.CreationTimestamp.Time,
		Record: &Record{Resource: record.Resource, Namespace: record.Namespace, Name: record.Name, UID: record.UID},
	}
	if l.identify != nil {
		m.Name, m.Hub = l.identify(record)
	}
	if l.namespace == "" && record.Namespace != "" {
		m.Name = record.Namespace + "/" + m.Name
	}
	for key, value := range record.Annotations {
		if strings.HasPrefix(strings.ToLower(key), annotationPrefix) {
			if m.Annotations == nil {
				m.Annotations = map[string]string{}
			}
			m.Annotations[key] = value
		}
	}
	return m
}
