package integration_test

import (
	"flag"
	"maps"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

type move func(*world, *rapid.T)

// routine is what goes on in every sequence.
var routine = map[string]move{
	"increase":  (*world).increase,
	"increase2": (*world).increase, // Twice as likely: all else needs servers.
	"decrease":  (*world).decrease,
	"delete":    (*world).delete,
	"drain":     (*world).drain,
	"scan":      (*world).awaitScan,
	"wait":      (*world).wait,
	"wait2":     (*world).wait,
}

// troubles are what may go on. Each sequence draws some: with all of them at
// once, none would last long enough to meet another.
var troubles = []struct {
	name  string
	moves map[string]move
}{
	{"faults", map[string]move{"fault": (*world).fault, "mend": (*world).mend}},
	{"broken servers", map[string]move{"break servers": (*world).breakServers, "mend": (*world).mend}},
	{"shortages", map[string]move{"shortage": (*world).shortage, "mend": (*world).mend}},
	{"slow boots", map[string]move{"boot time": (*world).changeBootTime}},
	{"a neighbour", map[string]move{"neighbour": (*world).toggleNeighbour}},
	{"a second cluster", map[string]move{"grow it": (*world).growSecondCluster}},
	{"people", map[string]move{"meddle": (*world).meddle, "mend": (*world).mend}},
	{"pods", map[string]move{"scale pods": (*world).scalePods}},
	{"addresses", map[string]move{"change addresses": (*world).changeAddresses, "mend": (*world).mend}},
	{"dead Nodes", map[string]move{
		"break a Node": (*world).breakNode, "switch off": (*world).switchOff, "mend": (*world).mend,
	}},
	{"a local volume", map[string]move{"database": (*world).scaleDatabase, "threaten it": (*world).threatenHolder}},
	{"a stale view", map[string]move{"cut the view": (*world).cutView, "mend": (*world).mend}},
	{"reloads", map[string]move{"reload": (*world).reload}},
	{"replacements", map[string]move{
		"outdate": (*world).outdate, "annotate": (*world).annotate, "long wait": (*world).waitLong,
	}},
	{"compact", map[string]move{"toggle compact": (*world).toggleCompact, "set a cost": (*world).setCost}},
	{"restarts", map[string]move{"restart": (*world).kill}},
	{"a second replica", map[string]move{
		"change leader": (*world).changeLeader, "replace standby": (*world).replaceStandby,
	}},
}

// TestInvariantsHold interleaves the autoscaler's calls and troubles at random.
// A failure prints the seed that repeats its draws. The seed does not fix the
// order of goroutines, so the log of the last failed run is kept too.
func TestInvariantsHold(t *testing.T) {
	seed := flag.Lookup("rapid.seed").Value
	if flag.Lookup("rapid.checks").Value.String() == "100" && seed.String() == "0" {
		// These runs draw the same every time. make property explores.
		require.NoError(t, seed.Set("1"))
		if !*slow {
			require.NoError(t, flag.Set("rapid.checks", "15"))
		}
	}
	t.Parallel()
	configFile := filepath.Join(t.TempDir(), "config.json")
	failedLog, verbosity := "", 0
	defer func() { t.Log(failedLog) }()
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			w := newWorld(t, configFile, verbosity)
			defer w.end()
			t.Cleanup(func() {
				if t.Failed() {
					failedLog, verbosity = w.report(), 10 // The runs that shrink it log each request.
				}
			})
			w.begin(t)
			t.Repeat(w.drawActions(t))
			w.checkMarksComeOff()
			w.checkAtRest()
			w.checkEveryGroupGrows()
		})
	})
}

func (w *world) drawActions(t *rapid.T) map[string]func(*rapid.T) {
	moves := maps.Clone(routine)
	for _, trouble := range troubles {
		if rapid.Bool().Draw(t, trouble.name) {
			maps.Copy(moves, trouble.moves)
		}
	}
	actions := map[string]func(*rapid.T){"": func(*rapid.T) { w.checkAlways() }}
	for name, move := range moves {
		actions[name] = func(t *rapid.T) { move(w, t) }
	}
	return actions
}
