package act

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/executor/backup"
	"github.com/fleetsweep/fleetsweep/executor/internal/decide"
	"github.com/fleetsweep/fleetsweep/executor/internal/snapshot"
	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
)

// saver puts objects into the member's archive before they are written to. A nil saver saves nothing.
type saver struct {
	archive  *backup.Saver
	clusters *snapshot.Clusters
	recorder *Recorder
	ahead    bodyCache
	// affected has what goes along with the next write, or loses an owner by it.
	affected []toSave

	mu    sync.Mutex
	saved map[savedVersion]bool
}

// toSave is an object, and what a write does to it.
type toSave struct {
	snapshot.Object
	// edit is nil if it is deleted.
	edit *backup.Edit
	// anyVersion says that the write does not depend on the version that was judged.
	anyVersion bool
}

type savedVersion struct {
	uid                   types.UID
	resourceVersion, edit string
}

func (s *toSave) at(resourceVersion string) savedVersion {
	return savedVersion{uid: s.UID, resourceVersion: resourceVersion, edit: fmt.Sprint(s.edit)}
}

// SaveTo makes the actor save each object before it deletes or changes it. With nil, it saves nothing. done ends the
// reads that were started for that.
func (a *Actor) SaveTo(archive *backup.Saver) (done func()) {
	if archive == nil {
		return func() {}
	}
	a.saver = &saver{archive: archive, clusters: a.clusters, recorder: a.recorder, saved: map[savedVersion]bool{}}
	a.saver.ahead.room, a.saver.ahead.bodies = archive, map[types.UID]*kube.Object{}
	return a.saver.ahead.close
}

// Expect is told of all that the steps are likely to write to. It starts to read their bodies, so that saving them
// adds no round trip to a step.
func (a *Actor) Expect(ctx context.Context, targets []snapshot.Object) {
	if s := a.saver; s != nil && s.ahead.stops == nil && len(targets) > 0 {
		s.ahead.readAhead(ctx, s.clusters, targets)
	}
}

// afterDelete starts to read the objects that had changed, since they will be saved and deleted again.
func (s *saver) afterDelete(ctx context.Context, results []decide.Result) {
	var changed []snapshot.Object
	for _, r := range results {
		if kube.IsChanged(r.Err) {
			changed = append(changed, r.Object)
		}
	}
	if s != nil && changed != nil {
		s.ahead.readAhead(ctx, s.clusters, changed)
	}
}

// track notes what the next write affects besides its targets.
func (s *saver) track(track decide.Track) {
	if s == nil {
		return
	}
	add := func(objects []snapshot.Object, edit *backup.Edit) {
		revisions := map[types.UID]int{}
		for _, o := range objects {
			revisions[backup.RevisionOf(o.Object)]++
		}
		for _, o := range objects {
			// A workload's only revision is made again from the workload, so its body need not be read.
			if workload := backup.RevisionOf(o.Object); !backup.IsRemade(o.Object) && (workload == "" || revisions[workload] > 1) {
				s.affected = append(s.affected, toSave{Object: o, edit: edit})
			}
		}
	}
	s.affected = nil
	for _, target := range track.Targets {
		add(track.Along[target.UID], nil)
	}
	add(track.Detached, &backup.Edit{})
}

func (s *saver) beforeDelete(ctx context.Context, action *decide.Delete) error {
	if s == nil {
		return nil
	}
	targets := make([]toSave, len(action.Writes))
	for i, w := range action.Writes {
		targets[i] = toSave{Object: w.Object, anyVersion: w.AnyVersion}
	}
	return s.save(ctx, targets)
}

func (s *saver) beforePatch(ctx context.Context, action *decide.Patch) error {
	if s == nil {
		return nil
	}
	targets := make([]toSave, len(action.Edits))
	for i := range action.Edits {
		e := &action.Edits[i]
		edit := &backup.Edit{Labels: action.Step.Labels, Annotations: action.Step.Annotations, Enable: action.Step.Enable}
		if len(e.Decision.Finalizers) > 0 {
			// Those in the spec of a namespace come back by themselves.
			edit = &backup.Edit{Finalizers: slices.DeleteFunc(slices.Clone(e.Decision.Finalizers), func(f string) bool { return !slices.Contains(e.Finalizers, f) })}
		}
		targets[i] = toSave{Object: e.Object, edit: edit, anyVersion: e.AnyVersion}
	}
	return s.save(ctx, targets)
}

// save returns once the objects are on disk. A body that is read now is the version that was judged, or else a newer one,
// on which the write will fail. An object that is no longer found is not written to either.
func (s *saver) save(ctx context.Context, targets []toSave) error {
	all := slices.Concat(targets, s.affected)
	s.affected = nil

	var unread []snapshot.Object
	wanted := map[types.UID][]*toSave{}
	for i := range all {
		o := &all[i]
		if o.anyVersion {
			o.Object = o.WithList(nil) // it may have left its list's selector, and would be deleted all the same
		} else if s.saved[o.at(o.ResourceVersion)] {
			continue
		} else if body := s.ahead.take(ctx, o.Object); body != nil {
			if err := s.add(ctx, o, body); err != nil {
				return err
			}
			continue
		}
		unread, wanted[o.UID] = append(unread, o.Object), append(wanted[o.UID], o)
	}
	err := readBodies(ctx, s.clusters, unread, func(body *kube.Object) error {
		for _, o := range wanted[body.UID] {
			if err := s.add(ctx, o, body); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	parts, err := s.archive.Commit(ctx)
	if err != nil {
		return cannotSave(err)
	}
	s.recorder.Append(result.Event{BackupParts: parts})
	return nil
}

func (s *saver) add(ctx context.Context, o *toSave, body *kube.Object) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if version := o.at(body.ResourceVersion); !s.saved[version] {
		s.saved[version] = true
		if err := s.archive.Add(ctx, backup.NewRecord(o.Source.Side, body, o.edit)); err != nil {
			return cannotSave(err)
		}
	}
	return nil
}

func cannotSave(err error) error {
	return result.Stopf(result.Failed, result.CauseBackup, "its objects cannot be saved, so nothing more is done (%v); mend that and retry, or pass --no-backup", err)
}
