package builtin

import (
	"slices"

	"github.com/fleetsweep/fleetsweep/policies/step"
)

// off returns the steps that stop every installation on a member, and flux-operator. After them, namespaces can go
// without hanging on Flux's finalizers, and without anything being pruned or put back.
func (f *flux) off(spared []step.Target) []step.Step {
	if len(f.kinds)+len(f.controllers) == 0 && !f.hasInstance {
		return nil
	}
	block := sparing(spared, inNamespace, step.Block, "that namespace is to be left as it is, but Flux would go on from there to prune "+
		"and to put things back: remove it with flux-uninstall, or stop sparing the namespace")
	pause, controllers, finalizers := f.pause(), f.removeControllers(), f.releaseObjects("flux-finalizers", f.fluxObjects(""), fluxKeepMarks())
	pause.Unless, controllers.Unless = block, block
	steps := append([]step.Step{finalizers}, f.removeInstance()...)
	for i := range steps {
		steps[i].Unless = append(sparing(spared, inNamespace, step.Skip, ""), steps[i].Unless...)
	}
	return slices.Concat([]step.Step{pause, controllers}, steps)
}
