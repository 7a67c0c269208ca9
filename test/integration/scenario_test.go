package integration_test

import (
	"flag"
	"testing"
	"testing/synctest"

	"github.com/hetznerautoscaler/hetzner-autoscaler/test/harness/standin"
	"github.com/hetznerautoscaler/hetzner-autoscaler/test/scenario"
)

// slow adds what takes too long under the race detector. make scenarios sets it.
var slow = flag.Bool("slow", false, "also run the slow tests and scenarios, and every mode")

// isSlow leaves a test of a load, or of many hours, to make scenarios. Its time goes into reading lists,
// ten times as slowly under the race detector, and other tests run the same goroutines.
func isSlow(t *testing.T) {
	t.Helper()
	if !*slow && !scenario.FullLoads {
		t.Skip("make scenarios runs it")
	}
}

// TestScenario plays with the stand-in what test/timelapse plays with the real autoscaler.
// To be quick, it plays each in only one of its modes, and takes these in turn.
func TestScenario(t *testing.T) {
	t.Parallel()
	for i, s := range scenario.All() {
		for j, mode := range s.Modes {
			t.Run(s.Name+"/"+mode.Name, func(t *testing.T) {
				hasTurn := j == i%len(s.Modes)
				switch {
				case scenario.FullLoads:
				case s.Long:
					t.Skip("make bench plays it")
				case (s.Slow || !hasTurn) && !*slow:
					t.Skip("make scenarios plays it")
				}
				t.Parallel()
				synctest.Test(t, func(t *testing.T) { s.Play(scenario.NewWorld(t, mode, standin.Start)) })
			})
		}
	}
}
