package policies_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetsweep/fleetsweep/policies"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

const widgets = head + `  members: env=dev
  steps:
    - name: widgets
      delete:
        - resource: widgets.example.com
          namespaces: [preview-*]
          selector: team=web
          olderThan: 7d
          where: object.spec.tier == "free"
      unless:
        - exists: {resource: orders.example.com, all: true}
          match: other.spec.widget == object.metadata.name
          then: keep
      wait: 5m
      keep: []
      record: {bucket: .status.bucketName}
      force:
        finalizers: [example.com/cleanup]
        webhooks: [widget-operator-*]
        first:
          - {resource: pods, names: [123], finalizers: [example.com/pod]}
`

func TestAFileYieldsItsStepsWithAgesAsTimes(t *testing.T) {
	assert.Equal(t, []step.Step{{
		Name: "widgets",
		Delete: []step.Target{{
			Resource: "widgets.example.com", Namespaces: []string{"preview-*"}, Selector: "team=web",
			CreatedBefore: new(metav1.NewTime(now.AddDate(0, 0, -7))), Where: `object.spec.tier == "free"`,
		}},
		Unless: []step.Guard{{
			Exists: step.Target{Resource: "orders.example.com", All: true},
			Match:  "other.spec.widget == object.metadata.name", Then: step.Keep,
		}},
		Wait:   step.NewDuration(5 * time.Minute),
		Keep:   []step.KeepMark{},
		Record: map[string]string{"bucket": ".status.bucketName"},
		Force: &step.Force{
			Finalizers: []string{"example.com/cleanup"}, Webhooks: []string{"widget-operator-*"},
			First: []step.Dependent{{Resource: "pods", Names: []string{"123"}, Finalizers: []string{"example.com/pod"}}},
		},
	}}, stepsOf(t, widgets, nil))
}

func TestMembersSelectsWhoIsEligible(t *testing.T) {
	p, err := openText(t, widgets, nil)
	require.NoError(t, err)
	assert.NoError(t, p.Eligible(policies.Member{Labels: map[string]string{"env": "dev"}}, now))
	assert.ErrorContains(t, p.Eligible(policies.Member{Labels: map[string]string{"env": "prod"}}, now), "env=dev")
	assert.Error(t, p.Eligible(policies.Member{}, now))
}

func TestAFileAsPeopleSaveItWorksLikeACleanOne(t *testing.T) {
	crlf := strings.ReplaceAll(widgets, "\n", "\r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	require.NoError(t, err)
	for name, text := range map[string]string{
		"CRLF":             crlf,
		"byte-order mark":  "\ufeff" + widgets,
		"UTF-16":           utf16,
		"separators":       "# previews\n---\n" + widgets + "---\n# the end\n",
		"comments":         strings.ReplaceAll(widgets, "\n", "  # why\n\n"),
		"Latin-1 comment":  "# f\xfcr alle\n" + widgets,
		"no last new line": strings.TrimSpace(widgets),
		"everything":       "\ufeff---\r\n# previews\r\n" + crlf + "\r\n",
	} {
		assert.Equal(t, stepsOf(t, widgets, nil), stepsOf(t, text, nil), name)
	}
}

// The faults of rebuy-de/aws-nuke#203 and kubernetes/kubectl#545.
func TestAFaultIsRefusedWithItsLine(t *testing.T) {
	for _, c := range []struct {
		old, with string
		line      int
		says      string
	}{
		{"selector: team=web", "selecter: team=web", 11, "did you mean selector?"},
		{"selector: team=web", "Selector: team=web", 11, "did you mean selector?"},
		{"selector: team=web", "namespace: web", 11, "did you mean namespaces?"},
		{"olderThan: 7d", "olderthan: 7d", 12, "did you mean olderThan?"},
		{"          where:", "      where:", 13, "check its indentation"},
		{"olderThan: 7d", "selector: a=b", 12, "repeated from line 11"},
		{"{bucket: .status.bucketName}", "{a: .a, a: .b}", 20, "repeated"},
		{"  members: env=dev", "members: env=dev\nx:", 4, "is empty"},
		{"members: env=dev", `members: " "`, 5, "is empty"},
		{"members: env=dev", "members: env in dev", 5, "spec.members"},
		{"selector: team=web", `selector: ""`, 11, "is empty"},
		{"selector: team=web", `selector: " "`, 11, "is empty"},
		{"selector: team=web", "selector: {}", 11, "is empty"},
		{"selector: team=web", "selector: ~", 11, "is empty"},
		{"selector: team=web", "selector: {team: web}", 11, "takes one value"},
		{"selector: team=web", "selector: a==b==c", 11, "selector"},
		{"selector: team=web", "selector: !team", 11, "in quotes"},
		{"selector: team=web", "all: true", 11, "contradicts"},
		{"selector: team=web", `all: "true"`, 11, "true or false"},
		{"selector: team=web", "<<: {selector: a=b}", 11, "merge keys"},
		{"[preview-*]", "[]", 10, "is empty"},
		{"[preview-*]", `[""]`, 10, "is empty"},
		{"[preview-*]", "[a, null]", 10, "is empty"},
		{"[preview-*]", "\n            - a\n              - b", 11, `"a - b" is not one name`},
		{"[preview-*]", "\n            - a, b", 11, "its own item"},
		{"[preview-*]", `["preview-[0-9]"]`, 10, "one pattern with *"},
		{"          where:", "\twhere:", 12, "not tabs"},
		{"[preview-*]", "preview", 10, "takes a list"},
		{"[preview-*]", "[${a}]", 9, `in quotes: ["${name}"]`},
		{`where: object.spec.tier == "free"`, "where:", 13, "is empty"},
		{`where: object.spec.tier == "free"`, "where: ! object.spec.keep", 13, "in quotes"},
		{`where: object.spec.tier == "free"`, "where: &a ! object.spec.keep", 13, "in quotes"},
		{`where: object.spec.tier == "free"`, "where: object.spec.tier ==", 13, "Syntax error"},
		{`where: object.spec.tier == "free"`, "where: params.tier == 'a'", 13, "no parameter tier"},
		{"olderThan: 7d", "olderThan: 7", 12, "not a duration"},
		{"olderThan: 7d", "olderThan: 0", 12, "more than zero"},
		{"{resource: orders.example.com, all: true}", "{}", 15, "is empty"},
		{"{resource: orders.example.com, all: true}", "{all: true}", 15, "resource is missing"},
		{"{resource: orders.example.com, all: true}", "{resource: pods}", 15, "say all: true"},
		{"{resource: orders.example.com, all: true}", `{resource: pods, names: ["*"]}`, 15, "say all: true"},
		{"{resource: orders.example.com, all: true}", "{resource: namespaces, all: true, exceptNamespaces: [a]}", 15, "use exceptNames"},
		{"resource: widgets.example.com", "resource: widgets,gadgets", 9, "name one resource"},
		{"resource: widgets.example.com", "resource: secrets", 20, "no Secret data"},
		{"then: keep", "then: Keep", 17, "Unsupported value"},
		{"wait: 5m", "params: {a: b}", 18, "unknown key"},
		{"wait: 5m", "set: {a: b}", 18, "goes with include"},
		{"wait: 5m", "include: btp-cleanup", 8, "does not go with include"},
		{"- name: widgets", "- on: hub", 7, "name the step"},
		{"kind: Policy", "kind: Sweep", 2, "Unsupported value"},
		{"{name: test}", "{name: Te st}", 3, "not a name"},
		{"example.com/pod]}\n", "example.com/pod]}\n---\nkind: Policy\n", 26, "one policy"},
		{"example.com/pod]}\n", "example.com/pod]}\n    - {name: widgets, delete: [{resource: pods, all: true}]}\n", 26, "taken by line 7"},
		{widgets, "# nothing\n", 1, "holds no policy"},
		{widgets, "just text", 1, "takes keys"},
	} {
		t.Run(c.with, func(t *testing.T) {
			require.Contains(t, widgets, c.old)
			_, err := openText(t, strings.Replace(widgets, c.old, c.with, 1), nil)
			assert.ErrorContains(t, err, fmt.Sprintf("p.yaml:%d: ", c.line))
			assert.ErrorContains(t, err, c.says)
		})
	}
}

func TestAliasesRepeatAValue(t *testing.T) {
	steps := stepsOf(t, head+`  steps:
    - {name: a, delete: [{resource: pods, namespaces: &spaces [x, y]}]}
    - {name: b, delete: [{resource: jobs, namespaces: *spaces}]}
`, nil)
	assert.Equal(t, []string{"x", "y"}, steps[1].Delete[0].Namespaces)
}

func TestInputPastALimitIsRefused(t *testing.T) {
	const target = head + "  steps:\n    - name: a\n      delete:\n        - "
	var manySteps strings.Builder
	for i := range policies.MaxSteps + 1 {
		fmt.Fprintf(&manySteps, "    - {name: s%d, delete: [{resource: pods, all: true}]}\n", i)
	}
	for says, text := range map[string]string{
		"1 MiB at most":      widgets + strings.Repeat("#", policies.MaxFileSize),
		"larger than 4 MiB":  target + "&t {resource: pods, names: [&n " + strings.Repeat("a", 1000) + strings.Repeat(", *n", 1000) + "]}\n" + strings.Repeat("        - *t\n", 1000),
		"exceeded max depth": target + strings.Repeat("[", 100_000),
		"takes one value":    target + "&t {resource: *t}",
		"256 steps at most":  head + "  steps:\n" + manySteps.String(),
		"size exceeds limit": target + "{resource: pods, where: " + strings.Repeat("true && ", step.MaxExprLength) + "true}",
		"recursion limit":    target + "{resource: pods, where: " + strings.Repeat("(", 100) + "true" + strings.Repeat(")", 100) + "}",
	} {
		_, err := openText(t, text, nil)
		assert.ErrorContains(t, err, says)
	}
}
