package chaos

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"

	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

// stage is one member and its hub, which schedule after schedule is played on.
type stage struct {
	hub, member *sandbox.Cluster
	users       [2]sandbox.Access
	tally       *tally
	// unused has the built-in resources that never have an object. The link answers their lists as the server would,
	// since those are most of what a schedule would cost.
	unused sets.Set[schema.GroupResource]
}

func newStage(t *testing.T, member *sandbox.Cluster, tally *tally) *stage {
	t.Helper()
	s := &stage{member: member, hub: pool.SharedHub(t), tally: tally}
	s.member.Install(definitions...)
	for i := range s.users {
		s.users[i] = s.member.NewUser(sandbox.Allow("*", "*", "*"))
	}
	s.unused = unusedResources(t, member)
	return s
}

func unusedResources(t *testing.T, member *sandbox.Cluster) sets.Set[schema.GroupResource] {
	t.Helper()
	served, err := member.Client.Discovery().ServerPreferredResources()
	require.NoError(t, err)
	resources, err := discovery.GroupVersionResources(discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "delete"}}, served))
	require.NoError(t, err)
	unused := sets.Set[schema.GroupResource]{}
	for resource := range resources {
		list, err := member.Dynamic.Resource(resource).List(t.Context(), metav1.ListOptions{Limit: 1})
		require.NoError(t, err)
		if len(list.Items) == 0 && resource.Group != domain && !slices.Contains([]string{"configmaps", "secrets", sandbox.CRDs, webhookConfigurations}, resource.Resource) {
			unused.Insert(resource.GroupResource())
		}
	}
	return unused
}

// play runs one schedule. The world draws from a source of its own, since the order of its draws depends on timing.
func (s *stage) play(t *testing.T, seed int64) {
	t.Helper()
	load := workloads[int(seed)%len(workloads)]
	t.Log(load.name)
	s.tally.add(load.name)
	w := newWorld(t, s.member.For(t), load, rand.New(rand.NewPCG(uint64(seed), 0)), s.tally)
	cli := sandbox.NewCLI(t)
	j := newJudge(w, cli)
	u := &user{judge: j, cli: cli, network: newNetwork(s, j), rng: rand.New(rand.NewPCG(uint64(seed), 1))}
	cli.Env = append(cli.Env, "KUBECONFIG="+u.network.hubLink.KubeconfigFile(t))
	u.words, u.lastWords = load.words(w, cli)
	u.work()
	w.clear()
}
