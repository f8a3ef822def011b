package cli

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fleetsweep/fleetsweep/inventory"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
)

// accessFlags say how to reach the hub and the members.
type accessFlags struct {
	kubeconfig, context string
	trust               kube.Trust
	connection          kube.Options
}

func (f *accessFlags) add(cmd *cobra.Command) {
	f.connection = kube.Options{MaxInflight: kube.DefaultMaxInflight, ConnectTimeout: kube.DefaultConnectTimeout}
	addSettings(cmd, func(flags *pflag.FlagSet) {
		flags.Var(pathValue(&f.kubeconfig), "kubeconfig", "the hub's kubeconfig (default: as for kubectl, or in-cluster)")
		flags.Var(textValue(&f.context), "context", "the hub's context in that kubeconfig")
		flags.Var(repeatedValue(&f.trust.AllowExec, "command"), "allow-exec",
			"let a member's kubeconfig run this exec plugin: its whole command line, with * for a word (repeatable)")
		flags.BoolVar(&f.trust.AllowInsecureTLS, "allow-insecure-tls", false,
			"let a member's kubeconfig skip TLS verification")
		flags.Var(countValue(&f.connection.MaxInflight), "max-inflight", "how many requests to send to one cluster at once")
		flags.Var(rateValue(&f.connection.QPS), "qps", "how many requests per second to send to one cluster (default: no limit)")
		flags.Var(durationValue(&f.connection.ConnectTimeout), "connect-timeout", "how long a cluster's first answer may take")
	})
	groupInventory.add(cmd, "kubeconfig", "context")
	groupCredentials.add(cmd, "allow-exec", "allow-insecure-tls")
	groupPace.add(cmd, "max-inflight", "qps", "connect-timeout")
	completeFlag(cmd, "context", f.completeContexts)
}

func (f *accessFlags) options() inventory.Options {
	return inventory.Options{Trust: f.trust, Connection: f.connection}
}

// reopen opens the inventory that a report was made from. Only a flag overrides what the report says, and what to
// trust is never the report's to say.
func (f *accessFlags) reopen(cmd *cobra.Command, saved inventory.Settings) (*inventory.Inventory, error) {
	if cmd.Flags().Changed("kubeconfig") || saved.Kubeconfig == "" {
		saved.Kubeconfig = f.kubeconfig
	}
	if cmd.Flags().Changed("context") || saved.Context == "" {
		saved.Context = f.context
	}
	return inventory.Open(saved, f.options())
}

// inventoryFlags say where the inventory is.
type inventoryFlags struct {
	accessFlags
	settings inventory.Settings
}

func (f *inventoryFlags) add(cmd *cobra.Command) {
	f.accessFlags.add(cmd)
	s := &f.settings
	s.From, s.SecretSelector, s.SecretKey = inventory.DefaultFrom, inventory.DefaultSecretSelector, inventory.DefaultSecretKey
	addSettings(cmd, func(flags *pflag.FlagSet) {
		flags.Var(textValue(&s.From), "from", "the inventory's source: "+strings.Join(inventory.Sources(), ", "))
		flags.VarP(textValue(&s.Namespace), "namespace", "n", "the inventory's namespace on the hub")
		flags.BoolVarP(&s.AllNamespaces, "all-namespaces", "A", false,
			"read the inventory from every namespace; members are then named namespace/name")
		flags.Var(textValue(&s.SecretSelector), "secret-selector", "labels of the members' Secrets, for --from secrets")
		flags.Var(textValue(&s.SecretKey), "secret-key", "key of the kubeconfig in those Secrets")
	})
	groupInventory.add(cmd, "from", "namespace", "all-namespaces", "secret-selector", "secret-key")
	completeFlag(cmd, "from", completeSources)
}

// open sends no request.
func (f *inventoryFlags) open(cmd *cobra.Command) (*inventory.Inventory, error) {
	s := f.settings
	s.Kubeconfig, s.Context = f.kubeconfig, f.context
	if s.Namespace != "" && s.AllNamespaces {
		switch one, all := cmd.Flags().Changed("namespace"), cmd.Flags().Changed("all-namespaces"); {
		case one == all:
			return nil, errors.New("--namespace and --all-namespaces contradict each other: set one of them")
		case one:
			s.AllNamespaces = false
		default:
			s.Namespace = ""
		}
	}
	return inventory.Open(s, f.options())
}
