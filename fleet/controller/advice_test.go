package controller

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAdviceUsesTheSweepsFields(t *testing.T) {
	for message, want := range map[string]string{
		"repair the operator, or retry with --force":      "repair the operator, or create a SweepRetry with force: true",
		"it has 9 targets, and --max-objects is 5":        "it has 9 targets, and spec.maxObjects is 5",
		"--exclude: no member is named a":                 "spec.exclude: no member is named a",
		"use --set plans=any to take it":                  "use spec.policy.set.plans: any to take it",
		"use https, or --allow-insecure-tls":              "use https, or the controller's --allow-insecure-tls",
		"pass --allow-exec 'login --cluster *'":           "pass the controller's --allow-exec 'login --cluster *'",
		"delete it with kubectl --cascade=orphan":         "delete it with kubectl --cascade=orphan",
		"Pod web--all runs with --timeout=5s --wait-time": "Pod web--all runs with --timeout=5s --wait-time",
	} {
		assert.Equal(t, want, inSweepTerms(message))
	}
}
