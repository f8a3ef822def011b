package render_test

import (
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetsweep/fleetsweep/cmd/internal/render"
	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/fleet/report"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

func jsonFields(t reflect.Type) (names []string) {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	// Steps have a page of their own.
	if t.Kind() != reflect.Struct || t == reflect.TypeFor[step.Step]() {
		return nil
	}
	for field := range t.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			names = append(names, name)
		}
		if field.IsExported() {
			names = append(names, jsonFields(field.Type)...)
		}
	}
	return names
}

func TestTheManualNamesEveryFieldAndFormat(t *testing.T) {
	page, err := os.ReadFile("../../../docs/report.md")
	require.NoError(t, err)
	names := append(jsonFields(reflect.TypeFor[report.Report]()), jsonFields(reflect.TypeFor[result.Event]())...)
	require.Contains(t, names, "leftBehind")
	names = append(names, render.Formats()...)
	missing := slices.DeleteFunc(names, func(name string) bool { return strings.Contains(string(page), "`"+name+"`") })
	assert.Empty(t, missing, "add these to docs/report.md")
}
