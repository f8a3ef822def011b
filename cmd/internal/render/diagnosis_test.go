package render_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetsweep/fleetsweep/cmd/internal/render"
	"github.com/fleetsweep/fleetsweep/executor/result"
)

func TestDiagnosisNamesObjectsOnlyOnTheirOwnMembers(t *testing.T) {
	member := func(name, pod string) result.Diagnosis {
		return result.Diagnosis{Name: name, Findings: []result.Finding{{
			Cause: result.CauseClaimInUse, Fixes: []result.Fix{{Resource: "pods", Namespace: "shop", Name: pod}},
		}}}
	}
	members := []result.Diagnosis{member("a", "db"), member("b", "it's $(x)"), member("c", "db"), member("d,e", "db")}

	d := render.NewDiagnosis(members, time.Minute, "kubectl fleetsweep", []string{"--context", "my hub"})

	assert.Equal(t, []string{
		`kubectl fleetsweep delete --context 'my hub' --cluster a,c -- pods/db -n shop`,
		`kubectl fleetsweep delete --context 'my hub' --cluster b -- 'pods/it'\''s $(x)' -n shop`,
	}, d.Causes[0].Commands)
}

func TestDiagnosisShowsClusterTextAsText(t *testing.T) {
	const text = "x\x1b[2J\u202e\nforged"
	d := render.NewDiagnosis([]result.Diagnosis{{
		Name: text, Unread: []result.Unread{{Message: text}},
		Findings: []result.Finding{{
			Cause: result.CauseFinalizer, Name: text, Message: text, Waiting: []result.Ref{{Name: text}},
			Objects: []result.HeldObject{{Name: text, Message: text}},
			Fixes:   []result.Fix{{Resource: text, Namespace: text, Finalizer: text}, {Resource: text, Name: text}},
		}},
	}}, 0, "", nil)

	for _, format := range []render.Format{"table", "wide", "name", "json", "yaml", "csv", "markdown"} {
		var out strings.Builder
		require.NoError(t, d.Write(&out, render.Options{Format: format}))
		assert.Contains(t, out.String(), "forged", format)
		assert.NotRegexp(t, "\x1b|\u202e|\nforged", out.String(), format)
	}
}
