package kube

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

var (
	// plainWord is safe to paste into a shell.
	plainWord = regexp.MustCompile(`^[\w./\\:+-]{1,200}$`)
	flagName  = regexp.MustCompile(`^(--[a-z][a-z-]*|-[a-zA-Z])(=|$)`)
	// commonArguments are the subcommands and formats of well-known plugins. Any other argument may be a secret.
	commonArguments = strings.Fields(`auth aws azure ce cluster config config-helper credential credentials eks exec-credential
		gcp generate-token get get-client-certificate get-token json kube kubeconfig kubernetes login oidc-login token`)
)

// execRefusal says how to allow a plugin. Its arguments and variables often hold a secret, so it quotes no value.
func execRefusal(exec *clientcmdapi.ExecConfig) error {
	var pattern []string
	pasteable := plainWord.MatchString(exec.Command)
	for _, variable := range exec.Env {
		pasteable = pasteable && plainWord.MatchString(variable.Name)
		pattern = append(pattern, variable.Name+"=*")
	}
	if !pasteable {
		return fmt.Errorf("the exec plugin %.80q is not allowed: give its whole command line to --allow-exec", exec.Command)
	}
	pattern = append(pattern, exec.Command)
	for _, argument := range exec.Args {
		pattern = append(pattern, argumentPattern(argument))
	}
	return fmt.Errorf("the exec plugin is not allowed: if you trust it, pass --allow-exec '%s'", strings.Join(pattern, " "))
}

func argumentPattern(argument string) string {
	switch name := flagName.FindString(argument); {
	case strings.HasSuffix(name, "="):
		return name + "*"
	case name != "", slices.Contains(commonArguments, argument):
		return argument
	case strings.HasPrefix(argument, "-"):
		return "-*"
	default:
		return "*"
	}
}

func allowsExec(line string, exec *clientcmdapi.ExecConfig) bool {
	words := strings.Fields(line)
	command := slices.IndexFunc(words, func(word string) bool { return !strings.Contains(word, "=") })
	if command < 0 || words[command] != exec.Command || !slices.EqualFunc(words[command+1:], exec.Args, matchesArgument) {
		return false
	}
	for _, variable := range exec.Env {
		if !slices.ContainsFunc(words[:command], func(word string) bool {
			name, value, _ := strings.Cut(word, "=")
			return name == variable.Name && matchesWord(value, variable.Value)
		}) {
			return false
		}
	}
	return true
}

func matchesArgument(pattern, argument string) bool {
	return matchesWord(pattern, argument) && (pattern != "*" || !strings.HasPrefix(argument, "-"))
}

func matchesWord(pattern, word string) bool {
	prefix, open := strings.CutSuffix(pattern, "*")
	return word == pattern || open && strings.HasPrefix(word, prefix)
}
