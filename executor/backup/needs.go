package backup

import (
	"slices"

	"github.com/fleetsweep/fleetsweep/executor/result"
)

// linkNeeds finds the items that must be back before another is created. A StatefulSet needs its claims, or it makes
// empty ones under their names. A webhook or an APIService needs its backend, or it fails the requests of the whole
// cluster, and perhaps those that would create the backend.
func (c *Contents) linkNeeds() {
	claimsByPrefix, deploymentsByNamespace := map[Key][]*Item{}, map[string][]*Item{}
	for _, item := range c.items {
		switch {
		case !item.deleted:
		case item.Resource.Is(claims):
			key := NewKey(&claims, item.Namespace, claimPrefix(item.Name))
			claimsByPrefix[key] = append(claimsByPrefix[key], item)
		case item.Resource.Is(deployments):
			deploymentsByNamespace[item.Namespace] = append(deploymentsByNamespace[item.Namespace], item)
		}
	}
	for _, item := range c.items {
		for _, prefix := range item.claimPrefixes {
			item.needs = append(item.needs, claimsByPrefix[NewKey(&claims, item.Namespace, prefix)]...)
		}
		for _, backend := range slices.Compact(item.backends) {
			if key := NewKey(&services, backend.Namespace, backend.Name); c.wasDeleted(key) {
				item.needs = append(item.needs, c.byKey[key])
			}
			item.needs = append(item.needs, deploymentsByNamespace[backend.Namespace]...)
		}
	}
}

// needed returns the tasks for what the task's item needs. A filter may have left some out.
func (t *Task) needed() (tasks []*Task) {
	for _, need := range t.needs {
		if task := t.plan.byKey[need.Key()]; task != nil {
			tasks = append(tasks, task)
		}
	}
	return tasks
}

// followNeeds holds back an object while something that it needs cannot be created.
func (t *Task) followNeeds() {
	for _, need := range t.needed() {
		name := need.String() + ", which it needs,"
		switch {
		case need.Action == Wait:
			t.wait(name)
			return
		case need.Outcome == result.ObjectOmitted && need.Resource.Is(services):
			t.omit(result.CauseOwnerOmitted, name+" is omitted")
			return
		}
	}
}

// Unready returns the error of an object that this one needs, if that could not be created. Then neither may this one be.
func (t *Task) Unready() error {
	for _, need := range t.needed() {
		if live, _ := t.plan.Live.Get(need.Key()); live == nil && need.Err != nil {
			return need.Err
		}
	}
	return nil
}
