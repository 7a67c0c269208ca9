//go:build hetzner

// Package timelapse plays the scenarios with cluster-autoscaler 1.36's own core,
// on virtual time. Like intree, it compiles only with that module.
//
// With AUTOSCALER_V=4, each scenario prints the autoscaler's log at that level, and the provider's.
package timelapse

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/test/scenario"
)

// isChild is set in the process that plays one scenario.
var isChild = os.Getenv("TIMELAPSE_CHILD") != ""

func TestScenario(t *testing.T) {
	for _, s := range scenario.All() {
		t.Run(s.Name, func(t *testing.T) {
			for _, mode := range s.Modes {
				t.Run(mode.Name, func(t *testing.T) {
					if isChild {
						play(t, s, mode)
					} else {
						runChild(t)
					}
				})
			}
		})
	}
}

// runChild gives the test a process of its own, since the autoscaler has globals and goroutines that never end.
func runChild(t *testing.T) {
	t.Parallel()
	only := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run", only)
	child.Env = append(os.Environ(), "TIMELAPSE_CHILD=1")
	output, err := child.CombinedOutput()
	story, passed := strings.CutSuffix(regexp.MustCompile(`(?m)^=== RUN .*\n`).ReplaceAllString(string(output), ""),
		passedMark)
	if story != "" {
		t.Log(story)
	}
	require.NoError(t, err)
	require.True(t, passed, "the scenario did not run to its end")
}

const passedMark = "passed\n"

// play ends the process from inside the bubble, which would wait for those goroutines.
func play(t *testing.T, s scenario.Scenario, mode scenario.Mode) {
	synctest.Test(t, func(t *testing.T) {
		ended := false
		t.Cleanup(func() {
			switch {
			case t.Failed():
				os.Exit(1)
			case ended: // Otherwise it has panicked, which ends the process too.
				fmt.Print(passedMark)
				os.Exit(0)
			}
		})
		w := scenario.NewWorld(t, mode, start)
		s.Play(w)
		if verbosity != "" {
			t.Log(w.Logs())
		}
		ended = true
	})
}
