// Prepare builds the sandbox's control plane if the cache lacks it. Inside go test, that one long build would be
// silent, and would count against the timeout.
package main

import "github.com/fleetsweep/fleetsweep/test/sandbox"

func main() {
	sandbox.Main(func(t sandbox.T) { sandbox.Tool(t, "kube-apiserver") })
}
