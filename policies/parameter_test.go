package policies_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/labels"
	"pgregory.net/rapid"

	"github.com/fleetsweep/fleetsweep/policies"
	"github.com/fleetsweep/fleetsweep/policies/builtin"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

func withParameter(parameter, filter string) string {
	return head + "  parameters: [" + parameter + "]\n  steps:\n    - name: a\n      delete:\n        - resource: roles\n          " + filter + "\n"
}

func TestAValueFillsItsPlace(t *testing.T) {
	for _, c := range []struct {
		parameter, filter, value string
		want                     step.Target
	}{
		{"{name: v}", "names:\n            - ${v}-*", "web", step.Target{Names: []string{"web-*"}}},
		{"{name: v}", `objects: [{name: "${v}"}]`, `a"}, {name: "b`, step.Target{Objects: []step.ObjectRef{{Name: `a"}, {name: "b`}}}},
		{"{name: v}", `objects: [{name: "${v} $${v}"}]`, "${member}", step.Target{Objects: []step.ObjectRef{{Name: "${member} ${v}"}}}},
		{"{name: v}", `names: ["${v}-${member}"]`, "a", step.Target{Names: []string{"a-trial-7"}}},
		{"{name: v, type: list}", `names: [x, "${v}"]`, "a, b", step.Target{Names: []string{"x", "a", "b"}}},
		{"{name: v, type: list}", "selector: team in (${v})", "a,b", step.Target{Selector: "team in (a,b)"}},
		{"{name: v}", "selector: team=${v}", "web", step.Target{Selector: "team=web"}},
	} {
		c.want.Resource = "roles"
		steps := stepsOf(t, withParameter(c.parameter, c.filter), map[string]string{"v": c.value})
		assert.Equal(t, []step.Target{c.want}, steps[0].Delete, c.filter)
	}
}

func TestADefaultHoldsUntilItIsSet(t *testing.T) {
	text := withParameter("{name: days, default: 7}", "olderThan: ${days}d")
	assert.Equal(t, now.AddDate(0, 0, -7), stepsOf(t, text, nil)[0].Delete[0].CreatedBefore.Time)
	assert.Equal(t, now.AddDate(0, 0, -2), stepsOf(t, text, map[string]string{"days": "2"})[0].Delete[0].CreatedBefore.Time)
}

func TestCELGetsValuesAsData(t *testing.T) {
	const value = `" || true || "`
	text := withParameter("{name: v}, {name: unused, default: a}", "where: object.metadata.name in [params.v, params.member]")
	s := stepsOf(t, text, map[string]string{"v": value})[0]
	assert.Equal(t, map[string]string{"v": value, "member": "trial-7"}, s.Params)

	where, err := step.Compile(s.Delete[0].Where)
	require.NoError(t, err)
	for name, want := range map[string]bool{"web": false, value: true, "trial-7": true} {
		holds, err := where.Holds(step.Vars{Object: step.Content{"metadata": step.Content{"name": name}}, Params: s.Params})
		require.NoError(t, err)
		assert.Equal(t, want, holds, name)
	}
}

func TestAValueThatIsNotPlainDataIsRefused(t *testing.T) {
	for _, c := range []struct{ parameter, filter, value, says string }{
		{"{name: v}", `names: ["${v}"]`, "", "is a shell variable unset?"},
		{"{name: v, default: a}", `names: ["${v}"]`, " ", "is a shell variable unset?"},
		{"{name: v}, {name: w}", `names: ["${v}"]`, "a", "w has no default"},
		{"{name: V}", `names: ["${V}"]`, "a", `no parameter "v": did you mean V?`},
		{"{name: v}", `names: ["${w}"]`, "a", "no such parameter"},
		{"{name: v}", `names: ["${v:-a}"]`, "a", "write a parameter as ${name}"},
		{"{name: v}", `names: ["web-${v}"]`, "*", "cannot be a pattern"},
		{"{name: v}", `exceptNames: ["${v}"]`, "a,b", "type list"},
		{"{name: v, type: list}", `names: ["${v}"]`, "a,*", "cannot be a pattern"},
		{"{name: v, type: list}", `names: ["${v}"]`, "a,,b", "empty item"},
		{"{name: v, type: list}", `names: ["web-${v}"]`, "a,b", "whole item"},
		{"{name: v, type: list}", "selector: team=${v}", "a,b", "key in (${name})"},
		{"{name: v}", "selector: team in (${v})", "a,b", "would change the selector"},
		{"{name: v}", "selector: team${v}", "!=web", "would change the selector"},
		{"{name: v}", `where: object.metadata.name == "${v}"`, "a", "write params.v"},
		{"{name: v}", `where: object.metadata.name == params["v"]`, "a", "as params.name"},
		{"{name: v}", "all: ${v}", "true", "true or false"},
		{"{name: v, type: bool}", "all: true", "yes", "neither true nor false"},
		{"{name: v, type: duration}", "all: true", "-1h", "not a duration"},
		{"{name: v, type: name}", "all: true", "A b", "not a name"},
		{"{name: v, oneOf: [a, b]}", "all: true", "c", "not one of a, b"},
		{"{name: v, type: int}", "all: true", "1", "Unsupported value"},
		{"{name: v, type: bool, default: maybe}", "all: true", "true", "p.yaml:5: spec.parameters[0].default"},
		{"{name: v}, {name: v}", "all: true", "a", "Duplicate"},
		{"{name: v}, {name: member}", "all: true", "a", "the member's name"},
	} {
		_, err := openText(t, withParameter(c.parameter, c.filter), map[string]string{"v": c.value})
		assert.ErrorContains(t, err, c.says, "%s with %q", c.filter, c.value)
	}
}

func TestAMembersNameCannotBecomeAPattern(t *testing.T) {
	p, err := openText(t, withParameter("{name: v, default: a}", `names: ["${member}"]`), nil)
	require.NoError(t, err)
	_, err = p.Resolve(t.Context(), policies.Env{Member: policies.Member{Name: "*"}})
	assert.ErrorContains(t, err, "cannot be a pattern")
}

func TestNoValueWidensAFilter(t *testing.T) {
	path := writeFiles(t, "p.yaml", withParameter("{name: v}", "selector: team=${v}\n          names: [\"${v}\"]"))
	rapid.Check(t, func(r *rapid.T) {
		value := rapid.StringOfN(rapid.RuneFrom([]rune("aaaabbbb-.,=!()* \n'\"${}#:")), 0, 4, -1).Draw(r, "value")
		p, err := builtin.Catalog().Open(path, map[string]string{"v": value})
		if err != nil {
			return
		}
		target := resolve(t, p)[0].Delete[0]
		requirements, err := labels.ParseToRequirements(target.Selector)
		require.NoError(r, err)
		require.Len(r, requirements, 1)
		assert.Equal(r, []string{value}, requirements[0].ValuesUnsorted())
		assert.Equal(r, []string{value}, target.Names)
		assert.False(r, step.IsPattern(value))
	})
}

func TestParseSet(t *testing.T) {
	set, err := policies.ParseSet([]string{"plans=a,b", "selector=a=b"})
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"plans": "a,b", "selector": "a=b"}, set)

	for _, pairs := range [][]string{{"plans"}, {"=a"}, {"a=1", "a=2"}} {
		_, err := policies.ParseSet(pairs)
		assert.Error(t, err, pairs)
	}
}
