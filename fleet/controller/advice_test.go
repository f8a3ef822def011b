package controller

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAdviceUsesTheSweepsFields(t *testing.T) {
	for message, want := range map[string]string{
		"repair the operator, or retry with --force":      "repair the operator, or create a SweepRetry with force: true",
		"it has 9 targets, and --max-objects is 5":        "it has 9 targets, and spec.maxObjects is 5",
		"--exclude: no member is named a":                 "spec.exclude: no member is named a",
		"use --set plans=any to take it":                  "use spec.policy.set.plans: any to take it",
		"use https, or --allow-insecure-tls":              "use https, or the controller's --allow-insecure-tls",
		"pass --allow-exec 'login --cluster *'":           "pass the controller's --allow-exec 'login --cluster *'",
		"mend that and retry, or pass --no-backup":        "mend that and retry, or set spec.backup to false",
		"delete it with kubectl --cascade=orphan":         "delete it with kubectl --cascade=orphan",
		"Pod web--all runs with --timeout=5s --wait-time": "Pod web--all runs with --timeout=5s --wait-time",
	} {
		assert.Equal(t, want, inSweepTerms(message))
	}
}

// A flag that the engine newly names has to be translated, or be listed here as one that no Sweep's status can show.
func TestEveryFlagThatTheEngineNamesIsTranslated(t *testing.T) {
	elsewhere := slices.Concat(
		[]string{"--backup-key", "--include", "--keep-for", "--on", "--report"}, // restores, and keys that the controller never makes
		[]string{"--context", "--kubeconfig", "--namespace", "--shard"},         // inventories that a Sweep cannot have
		[]string{"--dry-run", "--left-behind"},                                  // commands for a report
		[]string{"--cascade", "--cluster-name", "--profile", "--role-arn"},      // other programs
	)
	literal, flag := regexp.MustCompile(`"(\\.|[^"\\\n])*"`), regexp.MustCompile(`(controller's )?\B--[a-z][-a-z]*`)
	for _, folder := range []string{"executor", "fleet", "inventory", "policies"} {
		require.NoError(t, filepath.WalkDir(filepath.Join("../..", folder), func(path string, _ fs.DirEntry, err error) error {
			if err != nil || filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") || filepath.Base(path) == "advice.go" {
				return err
			}
			source, err := os.ReadFile(path)
			for _, text := range literal.FindAllString(string(source), -1) {
				for _, left := range flag.FindAllString(inSweepTerms(text), -1) {
					assert.True(t, strings.HasPrefix(left, "controller's") || slices.Contains(elsewhere, left), "%s in %s: %s", left, path, text)
				}
			}
			return err
		}))
	}
}
