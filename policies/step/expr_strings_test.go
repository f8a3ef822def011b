package step_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetsweep/fleetsweep/policies/step"
)

func TestAnExpressionThatWouldBuildAHugeStringIsStoppedFirst(t *testing.T) {
	vars := step.Vars{Object: step.Content{"s": strings.Repeat("x", 1<<20), "few": strings.Repeat("x", 20_000)}}
	for _, source := range []string{
		`object.s.replace("", object.s).replace("", object.s) == ""`,
		`object.s.replace("x", object.s, -1) == ""`,
		`object.few.split("").join(object.s) == ""`,
		`object.few.split("").map(x, object.s).join() == ""`,
		`"%s".format([object.few.split("").map(x, object.s)]) == ""`,
	} {
		e, err := step.Compile(source)
		require.NoError(t, err)
		_, err = e.Holds(vars)
		assert.ErrorIs(t, err, step.ErrExprCost, source)
	}

	e, err := step.Compile(`"a.b".replace(".", "-") + ["c", "d"].join("+") + ["e"].join() + "%d".format([1]) == "a-bc+de1"`)
	require.NoError(t, err)
	holds, err := e.Holds(vars)
	require.NoError(t, err)
	assert.True(t, holds)
}
