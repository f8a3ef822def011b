package controller

import (
	"regexp"
	"strings"
)

// The engine words its advice for the command line. These tables turn it into what the owner of a Sweep can write.
var (
	// sweepPhrases replaces advice that has no word-for-word counterpart.
	sweepPhrases = strings.NewReplacer(
		"retry with --force", "create a SweepRetry with force: true",
		"--from and -n", "spec.from and spec.inventoryNamespaces",
		"--from and --context", "spec.from",
		"pass --no-backup", "set spec.backup to false",
		"pass --allow-empty", "set spec.schedule",
		"; pass --include-hub to sweep it too", ", which no Sweep touches",
		"choose the right one with --kubeconfig or --context", "start a new run",
		"-l SELECTOR, --cluster NAME, --clusters-from FILE or --all", "spec.selector, spec.clusters or spec.all",
		"choose members with -l", "choose members with spec.selector",
		"-l \"", "spec.selector \"",
	)
	sweepFields = map[string]string{
		"all": "spec.all", "cluster": "spec.clusters", "exclude": "spec.exclude", "force": "force", "from": "spec.from",
		"max-clusters": "spec.maxClusters", "max-failures": "spec.maxFailures", "max-objects": "spec.maxObjects",
		"older-than": "spec.olderThan", "secret-key": "spec.secretKey", "secret-selector": "spec.secretSelector",
		"selector": "spec.selector", "set": "spec.policy.set", "timeout": "spec.timeout", "wait": "spec.wait", "waves": "spec.waves",
		// No Sweep can set these.
		"allow-exec":         "the controller's --allow-exec",
		"allow-insecure-tls": "the controller's --allow-insecure-tls",
		"backup-recipient":   "the controller's --backup-recipient",
		"connect-timeout":    "the controller's --connect-timeout",
	}
	setFlag = regexp.MustCompile(`\B--set (\w+)=`)
	// anyFlag includes a quoted value, which may be another program's command line.
	anyFlag = regexp.MustCompile(`\B--[a-z][-a-z]*(=| '[^']*')?`)
)

// inSweepTerms rewrites a message of the engine for a status, an event or a notification. Flags of other programs stay.
func inSweepTerms(message string) string {
	message = setFlag.ReplaceAllString(sweepPhrases.Replace(message), "spec.policy.set.$1: ")
	return oneLine(anyFlag.ReplaceAllStringFunc(message, func(flag string) string {
		name, _, _ := strings.Cut(flag, " ")
		if field, ok := sweepFields[name[len("--"):]]; ok {
			return field + flag[len(name):]
		}
		return flag
	}))
}
