package uninstall

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
)

// Each letter is an object. In an edge, the first names or owns the second.
func TestGraphGroups(t *testing.T) {
	for name, c := range map[string]struct{ objects, names, owns, want string }{
		"unrelated objects go together":     {objects: "abc", want: "abc"},
		"a chain goes one by one":           {objects: "abc", names: "cb ba", want: "c b a"},
		"an owner goes before a dependent":  {objects: "abc", names: "ba bc", owns: "ab", want: "a b c"},
		"a mutual reference says nothing":   {objects: "abc", names: "ab ba bc aa", want: "ab c"},
		"a longer cycle goes together":      {objects: "abcd", names: "ab bc ca da", want: "d abc"},
		"a long chain ends in a last group": {objects: "abcdefghij", names: "ab bc cd de ef fg gh hi ij", want: "a b c d e f g hij"},
	} {
		t.Run(name, func(t *testing.T) {
			g := newGraph()
			for _, letter := range c.objects {
				g.add(Found(&kube.Object{Resource: &pods, Name: string(letter), UID: types.UID(letter)}))
			}
			for edge := range strings.FieldsSeq(c.names) {
				g.names(types.UID(edge[:1]), types.UID(edge[1:]))
			}
			for edge := range strings.FieldsSeq(c.owns) {
				g.owns(types.UID(edge[:1]), types.UID(edge[1:]))
			}
			var got strings.Builder
			for _, group := range g.groups() {
				for _, o := range group {
					got.WriteString(o.Name)
				}
				got.WriteString(" ")
			}
			assert.Equal(t, c.want, strings.TrimSpace(got.String()))
		})
	}
}
