package builtin

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies"
	"github.com/fleetsweep/fleetsweep/policies/internal/uninstall"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// helmOnMember is the selected releases of one member. They are removed as one installation, so that the order between
// an operator and its objects holds across releases too.
type helmOnMember struct {
	*helm
	member   *kube.Reader
	catalog  *kube.Catalog
	now      time.Time
	releases []*helmRelease

	// parts has each mention of an object by a release, and byKey the one Object that all mentions of it share.
	parts []*helmPart
	byKey map[identity]*uninstall.Object
	// homes are the namespaces of the records.
	homes  []*uninstall.Object
	leaves []step.Leftover
	notes  []string
}

func (on *helmOnMember) steps(ctx context.Context) ([]step.Step, error) {
	installation, err := on.read(ctx)
	if err != nil {
		return nil, err
	}
	lastNamespaces, err := on.classify(ctx, installation)
	if err != nil {
		return nil, err
	}
	removal := on.removal
	for _, release := range on.releases {
		removal.Releases = append(removal.Releases, release.target())
	}
	plan, err := removal.plan(ctx, on.member, on.catalog, installation, on.now)
	if err != nil {
		return nil, err
	}
	before, err := on.hookStep("pre-delete")
	if err != nil {
		return nil, err
	}
	after, err := on.hookStep("post-delete")
	if err != nil {
		return nil, err
	}

	var records []*uninstall.Object
	for _, release := range on.releases {
		for _, record := range release.records {
			o := uninstall.Found(record)
			o.Keep, records = release.keepRecords, append(records, o)
		}
		on.notes = append(on.notes, release.describe())
	}
	recordsStep := helmRecordsStep(records)
	recordsStep.Leaves, recordsStep.Unless = on.leaves, on.markedObjectGuards()
	// The records go after all else, but before the namespace that holds them.
	namespaceStep := step.Step{Name: "release-namespace", Delete: uninstall.Targets(lastNamespaces), Contents: []step.Target{}}
	steps := slices.Concat([]step.Step{before}, plan.Steps, []step.Step{after, recordsStep, namespaceStep})
	steps = slices.DeleteFunc(steps, func(s step.Step) bool { return len(s.Delete)+len(s.Create) == 0 })
	for i := range steps {
		// What would put a release back has been looked for.
		steps[i].Settle = step.NewDuration(0)
		if len(steps[i].Delete) > 0 {
			steps[i].Unless = slices.Concat(steps[i].Unless, on.revisionGuards(), on.markedRecordGuards())
		}
	}
	return steps, nil
}

func (r *helmRelease) describe() string {
	latest := r.latest()
	return fmt.Sprintf("Release %s has the chart %s-%s, and is %s at revision %d.",
		r.Release, latest.Chart.Metadata.Name, latest.Chart.Metadata.Version, latest.Info.Status, revisionOf(latest.record))
}

// read looks up every object that the releases mention, and checks that nothing would install them again.
func (on *helmOnMember) read(ctx context.Context) (installation *uninstall.Installation, _ error) {
	objects, err := on.locateParts(ctx)
	if err != nil {
		return nil, err
	}
	for _, release := range on.releases {
		on.homes = append(on.homes, &uninstall.Object{Resource: kube.Namespaces, Name: release.Namespace})
	}
	var reads errgroup.Group
	reads.Go(func() (err error) {
		installation, err = uninstall.Read(ctx, on.member, objects)
		return err
	})
	reads.Go(func() error { return on.readHomes(ctx) })
	reads.Go(func() error { return on.refuseFlux(ctx) })
	return installation, reads.Wait()
}

// readHomes gets each namespace by name, which an identity that is confined to it may do.
func (on *helmOnMember) readHomes(ctx context.Context) error {
	var reads errgroup.Group
	reads.SetLimit(32)
	for _, home := range on.homes {
		reads.Go(func() (err error) {
			home.Live, err = on.member.Get(ctx, kube.Namespaces, "", home.Name)
			return err
		})
	}
	return reads.Wait()
}

// fluxHelmRelease is as much of a HelmRelease as says which release it installs.
type fluxHelmRelease struct {
	Spec struct {
		ReleaseName      string    `json:"releaseName"`
		TargetNamespace  string    `json:"targetNamespace"`
		StorageNamespace string    `json:"storageNamespace"`
		Suspend          bool      `json:"suspend"`
		KubeConfig       *struct{} `json:"kubeConfig"`
	} `json:"spec"`
}

// refuseFlux blocks on a HelmRelease that names one of the releases. The labels on their objects show that too, but a
// release that has failed may have no objects.
func (on *helmOnMember) refuseFlux(ctx context.Context) error {
	served, found := on.catalog.Find(step.ParseResource(fluxHelmReleases))
	if !found || on.removal.ignoreGitOps {
		return nil
	}
	list, err := on.member.List(ctx, kube.Query{Resource: served.Resource, Body: true})
	if err != nil {
		return err
	}
	for _, o := range list.Items {
		body, err := kube.Decode[fluxHelmRelease](o)
		if err != nil {
			return err
		}
		spec, installs := body.Spec, uninstall.Release{Namespace: o.Namespace, Name: o.Name}
		if spec.StorageNamespace != "" {
			installs.Namespace = spec.StorageNamespace
		}
		if spec.ReleaseName != "" {
			installs.Name = spec.ReleaseName
		} else if spec.TargetNamespace != "" {
			installs.Name = spec.TargetNamespace + "-" + o.Name
		}
		if !spec.Suspend && spec.KubeConfig == nil && slices.ContainsFunc(on.releases, func(r *helmRelease) bool { return r.Release == installs }) {
			return &policies.Refusal{Reason: "gitops-managed", Message: fmt.Sprintf("%s would install the release %s again: %s.", identityOf(o), installs, gitOpsAdvice)}
		}
	}
	return nil
}
