// Package builtin holds the policies that come with fleetsweep.
package builtin

import "github.com/fleetsweep/fleetsweep/policies"

// Catalog returns a catalog of every built-in policy.
func Catalog() *policies.Catalog {
	return policies.NewCatalog(
		btpCleanup(),
		ocmUnjoin(),
		karmadaUnjoin(),
		manifestUninstall(),
		helmUninstall(),
		fluxUninstall(),
		trialDecommission(),
		ttlObjects(),
		vendorCleanup(),
	)
}
