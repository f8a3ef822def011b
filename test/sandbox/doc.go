// Package sandbox runs real Kubernetes control planes on loopback, for tests, benchmarks and the demo.
//
// A [Pool] leases out a [Cluster] for each API server, and resets the server when the lease ends. A Cluster has
// helpers that set it up and inspect it, stand-in operators, an audit log, and a [Link] that adds latency or faults.
// A [CLI] runs the built fleetsweep binary.
//
// Helpers take a [T] and stop it when they fail. In a test that is the *testing.T; a program gets one from [Main].
//
// The control plane is built once from the versions that test/tools pins, into the user's cache folder.
// KUBEBUILDER_ASSETS names a folder of binaries to use instead.
package sandbox
