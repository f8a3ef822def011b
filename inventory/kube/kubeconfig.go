package kube

// Trust says what a kubeconfig that comes from a cluster may do. The zero value allows nothing.
type Trust struct {
	// AllowExec lists the commands that an exec plugin may run.
	AllowExec []string
	// AllowInsecureTLS allows a server whose certificate is not verified.
	AllowInsecureTLS bool
}
