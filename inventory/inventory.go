// Package inventory says who is in the fleet, and which members are selected.
package inventory

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
)

// ErrGone says that a member's inventory object no longer exists.
var ErrGone = errors.New("no longer in the inventory")

// Source is one layout of an inventory. It is safe for concurrent use.
type Source interface {
	// List returns every member, sorted by its unique name. It fetches no credentials where the layout
	// allows that, and a broken entry is still listed.
	List(ctx context.Context) ([]Member, error)
	// Load reads a listed member afresh, with its credentials. It returns ErrGone if its record is gone.
	Load(ctx context.Context, m Member) (Entry, error)
}

// Member is one cluster of the fleet.
type Member struct {
	Name   string
	Labels map[string]string
	// Annotations has only those under fleetsweep.io/, since others may hold a copy of a Secret's data.
	Annotations map[string]string
	// Created is zero where the source knows no age.
	Created time.Time
	// Record is the object on the hub that the labels come from. It is nil where there is no hub.
	Record *Record
	// Hub says that the entry stands for the hub itself.
	Hub bool
}

// Record identifies a member's inventory object.
type Record struct {
	Resource        *kube.Resource
	Namespace, Name string
	UID             types.UID
}

// Entry is a member with its credentials.
type Entry struct {
	Member
	// Config has been vetted. It is nil if Err is set.
	Config *rest.Config
	// Err says why the member cannot be contacted, which a policy that acts on the hub alone does not
	// mind. It wraps kube.ErrNoCredentials, kube.ErrBadCredentials or kube.ErrUnsafeCredentials.
	Err error
}
