package step_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubejson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/fleetsweep/fleetsweep/policies/step"
)

func content(t *testing.T, text string) (object step.Content) {
	t.Helper()
	require.NoError(t, kubejson.Unmarshal([]byte(text), &object))
	return object
}

func compile(t *testing.T, source string) *step.Expr {
	t.Helper()
	e, err := step.Compile(source)
	require.NoError(t, err)
	return e
}

func TestAnErrorInAConditionIsNeverAMatch(t *testing.T) {
	vars := step.Vars{Object: content(t, `{"spec": {"tier": "free", "size": 3}}`)}
	for source, says := range map[string]string{
		`object.status.ready`: "no such key",
		`object.spec.tier`:    "not true or false",
		`[1,2,3,4,5,6,7,8,9,10].all(a, [1,2,3,4,5,6,7,8,9,10].all(b, [1,2,3,4,5,6,7,8,9,10].all(c, [1,2,3,4,5,6,7,8,9,10].all(d,
		 [1,2,3,4,5,6,7,8,9,10].all(e, [1,2,3,4,5,6,7,8,9,10].all(f, a + f > 0))))))`: step.ErrExprCost.Error(),
	} {
		holds, err := compile(t, source).Holds(vars)
		assert.False(t, holds)
		assert.ErrorContains(t, err, says)
	}
	holds, err := compile(t, `object.spec.size > 2.5 && object.?status.?ready.orValue(true)`).Holds(vars)
	require.NoError(t, err)
	assert.True(t, holds)
}

func TestOnlyAConditionOnMetadataDoesWithoutTheBody(t *testing.T) {
	for source, want := range map[string]bool{
		`object.metadata.name == other.spec.name`:        false,
		`has(object.metadata.annotations)`:               false,
		`object.metadata.?labels.?a.orValue("") == "b"`:  false,
		`object.?metadata.?name.orValue("") == "b"`:      false,
		`object.spec.a == 1`:                             true,
		`has(object.spec)`:                               true,
		`object.?spec.hasValue()`:                        true,
		`object["spec"].a == 1`:                          true,
		`size(object.metadata.managedFields) > 0`:        true,
		`object.metadata.?managedFields.hasValue()`:      true,
		`[object.metadata].all(m, has(m.managedFields))`: true,
		`[object].all(o, has(o.spec))`:                   true,
	} {
		assert.Equal(t, want, compile(t, source).NeedsBody(step.ObjectVar), source)
	}
}

func TestAJoinIsFoundOnlyWhereTheEqualityIsRequired(t *testing.T) {
	vars := step.Vars{Object: content(t, `{"metadata": {"name": "a"}}`), Other: content(t, `{"spec": {"to": "b"}}`)}
	for _, source := range []string{
		`object.metadata.name == other.spec.to`,
		`has(other.spec) && other.spec.?to.orValue("") == object.metadata.name`,
		`object.metadata.name == "a" && object.metadata.name == other.spec.to`,
	} {
		join := compile(t, source).Join
		require.NotNil(t, join, source)
		object, _ := join.ObjectKey(vars)
		other, _ := join.OtherKey(vars)
		assert.Equal(t, []string{"a", "b"}, []string{object, other}, source)
	}
	for _, source := range []string{
		`object.metadata.name == other.spec.to || true`,
		`!(object.metadata.name == other.spec.to)`,
		`object.metadata.name + other.spec.to == "ab"`,
		`other.spec.list.all(x, x == object.metadata.name)`,
	} {
		assert.Nil(t, compile(t, source).Join, source)
	}
}

func TestRecordTakesScalarsOnly(t *testing.T) {
	object := content(t, `{"spec": {"n": 12345678, "on": true, "none": null, "items": [{"id": "a"}, {"id": "b"}]}}`)
	assert.Equal(t, map[string]string{"n": "12345678", "on": "true", "ids": "a,b"}, step.Record(map[string]string{
		"n": ".spec.n", "on": ".spec.on", "ids": ".spec.items[*].id",
		"body": ".spec", "none": ".spec.none", "below none": ".spec.none.a", "missing": ".status.id", "beyond": ".spec.items[5].id",
	}, object))
}

func TestResolveFixesEveryAgeAndLeavesItsInput(t *testing.T) {
	old := step.Target{Resource: "pods", OlderThan: step.NewDuration(time.Hour)}
	steps := []step.Step{{Delete: []step.Target{old}, Unless: []step.Guard{{Exists: old}}, Force: &step.Force{First: []step.Dependent{{Target: old}}}}}
	s := step.Resolve(steps, now)[0]

	fixed := step.Target{Resource: "pods", CreatedBefore: new(metav1.NewTime(now.Add(-time.Hour)))}
	assert.Equal(t, []step.Target{fixed, fixed, fixed}, []step.Target{s.Delete[0], s.Unless[0].Exists, s.Force.First[0].Target})
	s = steps[0]
	assert.Equal(t, []step.Target{old, old, old}, []step.Target{s.Delete[0], s.Unless[0].Exists, s.Force.First[0].Target})
}

func TestAReferenceSelectsOnlyWhileItsMarksHold(t *testing.T) {
	ref := step.ObjectRef{UID: "1", While: map[string]string{"ttl": "1h", "hold": ""}}
	hour := map[string]string{"ttl": "1h"}
	assert.True(t, ref.Selects(&metav1.ObjectMeta{UID: "1", Labels: hour}))
	assert.True(t, ref.Selects(&metav1.ObjectMeta{UID: "1", Annotations: hour}))
	for _, o := range []metav1.ObjectMeta{
		{UID: "2", Labels: hour},
		{UID: "1"},
		{UID: "1", Labels: hour, Annotations: map[string]string{"ttl": "9h"}},
		{UID: "1", Labels: hour, Annotations: map[string]string{"hold": "yes"}},
	} {
		assert.False(t, ref.Selects(&o), o)
	}
}

func TestValidateNamesTheFieldAtFault(t *testing.T) {
	const pods = `[{"resource": "pods", "all": true}]`
	for text, want := range map[string]string{
		`"delete": ` + pods + `, "mark": ` + pods + `, "labels": {"a": "b"}`: "steps[0]",
		`"release": ` + pods:                                                       "steps[0].finalizers",
		`"release": ` + pods + `, "finalizers": ["*/*"]`:                           "steps[0].finalizers[0]",
		`"delete": ` + pods + `, "finalizers": ["a/b"]`:                            "steps[0].finalizers",
		`"delete": ` + pods + `, "labels": {"a": "b"}`:                             "steps[0]",
		`"mark": ` + pods:                                                          "steps[0].labels",
		`"mark": ` + pods + `, "labels": {"a": "b c"}`:                             "steps[0].labels",
		`"delete": ` + pods + `, "on": "both"`:                                     "steps[0].on",
		`"delete": ` + pods + `, "record": {"id": "status.id"}`:                    "steps[0].record.id",
		`"delete": ` + pods + `, "owns": ["po/d"]`:                                 "steps[0].owns[0]",
		`"delete": [{"resource": "pods", "where": "other.a"}]`:                     "steps[0].delete[0].where",
		`"delete": [{"resource": "pods", "where": "1 + 1"}]`:                       "steps[0].delete[0].where",
		`"delete": [{"resource": "pods", "selector": " "}]`:                        "steps[0].delete[0].selector",
		`"delete": [{"resource": "pods", "exceptNames": ["a"]}]`:                   "steps[0].delete[0]",
		`"delete": [{"resource": "pods", "objects": [{"name": ""}]}]`:              "steps[0].delete[0].objects[0].name",
		`"delete": ` + pods + `, "force": {"first": [{"resource": "configmaps"}]}`: "steps[0].force.first[0]",
	} {
		var steps []step.Step
		require.NoError(t, json.Unmarshal([]byte(`[{"name": "a", `+text+`}]`), &steps))
		if errs := step.Validate(steps, field.NewPath("steps")); assert.Len(t, errs, 1, text) {
			assert.Equal(t, want, errs[0].Field, text)
		}
	}
}

func TestKeptInCELAgreesWithKeptByAndNeedsNoBody(t *testing.T) {
	kept, err := step.Compile(step.WhereKept(append(step.DefaultKeepMarks(), step.KeepMark{Key: "hold"})))
	require.NoError(t, err)
	assert.False(t, kept.NeedsBody(step.ObjectVar))
	for mark, want := range map[[2]string]bool{
		{step.KeepKey, "true"}: true, {step.KeepKey, "2999-01-01"}: true, {step.KeepKey, "false"}: false, {step.KeepKey, "2020-01-01"}: false,
		{"argocd.argoproj.io/sync-options", "a=b,delete=false"}: true, {"helm.sh/resource-policy", "no"}: false, {"hold", "any"}: true,
	} {
		for _, set := range []string{"labels", "annotations"} {
			holds, err := kept.Holds(step.Vars{Object: step.Content{"metadata": step.Content{"uid": "1", set: step.Content{mark[0]: mark[1]}}}})
			require.NoError(t, err)
			assert.Equal(t, want, holds, "%s %s", set, mark)
		}
	}

	mistaken, err := step.Compile("kept(object, [])")
	require.NoError(t, err)
	_, err = mistaken.Holds(step.Vars{Object: step.Content{"metadata": step.Content{"uid": "1"}}})
	assert.ErrorContains(t, err, "takes metadata")
}
