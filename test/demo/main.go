// Demo starts a small fleet on loopback and sweeps it with the real binary, or with -play leaves it up.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

// tour is what the demo runs. The commands on all members exit 1, because one member stays unreachable.
var tour = []struct {
	why, command string
	exitCode     int
}{
	{"Who is in the fleet?", "clusters", 0},
	{"What would go? A plan writes nothing.", "plan btp-cleanup --all --report plan.json", 1},
	{"Sweep, waiting 3 seconds for each operator.", "run btp-cleanup --all --wait 3s --yes --report run.json", 1},
	{"The report says why a member did not finish.", "report run.json", 0},
	{"Retry the unfinished, and force what is still stuck.", "retry run.json --force --wait 0s --yes --report retry.json", 1},
	{"Forcing leaves things behind in BTP. These are their IDs.", "report retry.json --left-behind", 0},
	{"A mistake: on trial-2, someone mistyped a year, and a sweep takes an app that is in use.", "run ttl-objects --cluster trial-2 --yes --report mistake.json", 0},
	{"The run saved what it deleted. What would come back?", "restore mistake.json --dry-run --report preview.json", 0},
	{"Undo it, and keep sweeps off the app until its date is corrected.", "restore mistake.json --keep-for 7d --yes --report undo.json", 0},
}

func main() {
	play := flag.Bool("play", false, "leave the fleet up until interrupted")
	flag.Parse()
	sandbox.Main(func(t sandbox.T) {
		fmt.Println("Building fleetsweep...")
		binary, tools := sandbox.Binary(t), []string{"etcd", "kube-apiserver"}
		if *play {
			tools = append(tools, "kube-controller-manager", "kubectl")
		}
		sandbox.UseQuickTools(t, tools...)
		fmt.Println("Starting five API servers on loopback...")
		hub, fleet := startFleet(t)
		fmt.Print("\n", cast)
		if *play {
			leaveUp(t, binary, hub, fleet)
			return
		}
		show(t, binary, hub)
		verify(t, fleet)
	})
}

func show(t sandbox.T, binary string, hub *sandbox.Cluster) {
	home := t.TempDir()
	// The user's own settings stay out of it.
	env := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "FLEETSWEEP_") })
	env = append(env, "KUBECONFIG="+hub.KubeconfigFile(t), "HOME="+home, "XDG_CONFIG_HOME="+home, "XDG_STATE_HOME="+home)
	for _, stop := range tour {
		fmt.Printf("\n# %s\n$ fleetsweep %s\n", stop.why, stop.command)
		cmd := exec.CommandContext(t.Context(), binary, strings.Fields(stop.command)...)
		cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = home, env, os.Stdout, os.Stderr
		if err := cmd.Run(); !errors.As(err, new(*exec.ExitError)) {
			sandbox.Must(t, err)
		}
		if code := cmd.ProcessState.ExitCode(); code != stop.exitCode {
			t.Fatalf("fleetsweep %s exited with %d, not %d", stop.command, code, stop.exitCode)
		}
	}
}

func verify(t sandbox.T, fleet members) {
	left := func(member *sandbox.Cluster) int {
		return len(member.Keys(sandbox.BTPInstances)) + len(member.Keys(sandbox.BTPBindings))
	}
	healthy, stuck, writes := left(fleet.healthy), left(fleet.stuck), len(fleet.protected.Audit().Writes())
	fmt.Printf("\nBy the servers' own account: %d objects left on trial-1, %d on trial-3, and %d writes to trial-4.\n",
		healthy, stuck, writes)
	if healthy+stuck+writes > 0 {
		t.Fatalf("all three should be 0")
	}
	verifyUndo(t, fleet.clean)
	fmt.Println("Run `make sandbox` to try it yourself.")
}

func leaveUp(t sandbox.T, binary string, hub *sandbox.Cluster, fleet members) {
	dir := t.TempDir()
	for name, cluster := range map[string]*sandbox.Cluster{
		"hub": hub, "trial-1": fleet.healthy, "trial-2": fleet.clean, "trial-3": fleet.stuck, "trial-4": fleet.protected,
	} {
		sandbox.Must(t, os.WriteFile(filepath.Join(dir, name), cluster.Kubeconfig(), 0o600))
		cluster.StartControllers()
	}
	for _, program := range []string{binary, sandbox.Tool(t, "kubectl")} {
		sandbox.Must(t, os.Symlink(program, filepath.Join(dir, filepath.Base(program))))
	}
	fmt.Printf("\nIn another terminal:\n\n  cd %[1]s\n  export KUBECONFIG=%[1]s/hub PATH=%[1]s:$PATH\n\n", dir)
	fmt.Println("  kubectl --kubeconfig trial-3 get serviceinstances,servicebindings -A")
	for _, stop := range tour {
		fmt.Println("  fleetsweep", stop.command)
	}
	fmt.Println("\nPress Ctrl-C to stop the fleet and remove that folder.")
	<-t.Context().Done()
}
