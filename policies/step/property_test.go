package step_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/fleetsweep/fleetsweep/policies/step"
)

var now = time.Date(2030, time.January, 31, 12, 0, 0, 0, time.UTC)

func TestMain(m *testing.M) {
	// The command line can still give others.
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "1000")
	os.Exit(m.Run())
}

func TestAPatternMatchesAsItsRegularExpressionDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pattern := rapid.StringMatching(`[ab/.?**]{0,6}`).Draw(t, "pattern")
		name := rapid.StringMatching(`[ab/.]{0,6}`).Draw(t, "name")
		oracle := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$")
		assert.Equal(t, oracle.MatchString(name), step.MatchAny([]string{pattern}, name))
	})
}

func TestNoPatternCoversAGuardedFinalizer(t *testing.T) {
	guarded := []string{
		"kubernetes", "orphan", "foregroundDeletion", "kubernetes.io/pvc-protection", "kubernetes.io/pv-protection",
		"service.kubernetes.io/load-balancer-cleanup", "customresourcecleanup.apiextensions.k8s.io",
		"external-provisioner.volume.kubernetes.io/finalizer", "external-attacher/ebs-csi-aws-com", "service.k8s.aws/resources",
		"snapshot.storage.kubernetes.io/volumesnapshot-bound-protection",
	}
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.SampledFrom(guarded).Draw(t, "finalizer")
		from := rapid.IntRange(0, len(name)).Draw(t, "from")
		pattern := name[:from] + "*" + name[rapid.IntRange(from, len(name)).Draw(t, "to"):]
		assert.False(t, (&step.Force{Finalizers: []string{pattern}}).Covers(name))
		assert.True(t, (&step.Force{Finalizers: []string{pattern, name}}).Covers(name))
	})
	assert.True(t, (&step.Force{Finalizers: []string{"*"}}).Covers("example.com/cleanup"))
	assert.False(t, (*step.Force)(nil).Covers("example.com/cleanup"))
}

func TestADurationSurvivesAReport(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		unit := rapid.SampledFrom([]time.Duration{1, time.Millisecond, time.Second, time.Minute, time.Hour, 24 * time.Hour}).Draw(t, "unit")
		want := step.NewDuration(unit * time.Duration(rapid.IntRange(0, 100_000).Draw(t, "count")))
		text, err := json.Marshal(want)
		require.NoError(t, err)
		var got step.Duration
		require.NoError(t, json.Unmarshal(text, &got))
		assert.Equal(t, *want, got)
	})
}

func TestADurationIsTheSumOfItsTermsOrRefused(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		weeks, days := rapid.IntRange(0, 999).Draw(t, "weeks"), rapid.IntRange(0, 9999).Draw(t, "days")
		hours := rapid.OneOf(rapid.IntRange(0, 100), rapid.IntRange(2_000_000, 3_000_000)).Draw(t, "hours")
		got, err := step.ParseDuration(fmt.Sprintf("%dw%dd%dh", weeks, days, hours))
		if total := (weeks*7+days)*24 + hours; total > 2_562_047 {
			assert.Error(t, err, "it overflows")
		} else {
			assert.Equal(t, time.Duration(total)*time.Hour, got)
		}
	})
	for _, text := range []string{"", " ", "7", "d", "-1h", "1d-1h", "+1h", "1.5d", "1h1d", "7 d", "7D", "null"} {
		_, err := step.ParseDuration(text)
		assert.Error(t, err, text)
	}
}

func marked(t *rapid.T, key, value string) metav1.Object {
	marks := map[string]string{key: value, "app": "web"}
	if rapid.Bool().Draw(t, "as a label") {
		return &metav1.ObjectMeta{Labels: marks}
	}
	return &metav1.ObjectMeta{Annotations: marks}
}

func TestAnyWordButFalseKeeps(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"", "false", "False", "no", "0", "2020-13-01"})).Draw(t, "value")
		assert.Equal(t, value != "false", step.KeptBy(marked(t, step.KeepKey, value), nil, now) == step.KeepKey)
	})
}

func TestADateKeepsUntilItIsOver(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		until := now.Add(time.Duration(rapid.IntRange(-100, 100).Draw(t, "hours")) * time.Hour)
		layout := rapid.SampledFrom([]string{time.RFC3339, step.LabelTime, time.DateOnly}).Draw(t, "layout")
		want := until.After(now) || layout == time.DateOnly && until.Day() == now.Day()
		assert.Equal(t, want, step.KeptBy(marked(t, step.KeepKey, until.Format(layout)), nil, now) != "")
	})
}

func TestOtherToolsMarksKeepInAnyCaseAndInAList(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		mark := rapid.SampledFrom(step.DefaultKeepMarks()).Draw(t, "mark")
		value := rapid.SampledFrom([]string{mark.Value, strings.ToUpper(mark.Value), "Other=true, " + mark.Value}).Draw(t, "value")
		assert.Equal(t, mark.Key, step.KeptBy(marked(t, mark.Key, value), new(step.Step).KeepMarks(), now))
		assert.Empty(t, step.KeptBy(marked(t, mark.Key, "not-"+mark.Value), new(step.Step).KeepMarks(), now))
		assert.Empty(t, step.KeptBy(marked(t, mark.Key, value), (&step.Step{Keep: []step.KeepMark{}}).KeepMarks(), now))
	})
}
