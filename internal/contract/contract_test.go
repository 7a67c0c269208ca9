package contract

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
)

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func TestBackoffDoublesAsTheAutoscalersDoes(t *testing.T) {
	var backoff Backoff
	at := epoch
	steps := []struct{ after, lasts int }{{0, 5}, {4, 5}, {6, 10}, {11, 20}, {21, 30}, {180, 30}, {181, 5}}
	for _, step := range steps {
		at = at.Add(time.Duration(step.after) * time.Minute)
		backoff = backoff.Failed(Stock(), at)
		require.Equal(t, at.Add(time.Duration(step.lasts)*time.Minute), backoff.Until, step)
	}
}

func TestJoinTimeIsThePoolsOwnOrElseTheAutoscalers(t *testing.T) {
	timings := Stock()
	require.Equal(t, 15*time.Minute, timings.JoinTime(&config.Pool{}))
	timings.Defaults.MaxNodeProvisionTime = 20 * time.Minute
	require.Equal(t, 20*time.Minute, timings.JoinTime(&config.Pool{}))
	require.Equal(t, 30*time.Minute, timings.JoinTime(&config.Pool{MaxNodeProvisionTime: new(30 * time.Minute)}))
}

func TestDeletionThatMayHaveBegunBeforeAMoveIsRefusedOnce(t *testing.T) {
	const server = 7
	var unknown time.Time
	moved := func(m Moves) { m.Moved(server, epoch) }
	found := func(m Moves) { m.Found(server, epoch) }
	for name, tc := range map[string]struct {
		history    []func(Moves)
		drainStart time.Time
		refused    bool
	}{
		"never moved":                       {nil, unknown, false},
		"moved in the drain":                {[]func(Moves){moved}, epoch.Add(-time.Minute), true},
		"moved in the drain's first second": {[]func(Moves){moved}, epoch, true},
		"moved before the drain":            {[]func(Moves){moved}, epoch.Add(time.Second), false},
		"moved, and the drain is unknown":   {[]func(Moves){moved}, unknown, true},
		"found beside an older autoscaler":  {[]func(Moves){found}, unknown, true},
		"found beside a new autoscaler":     {[]func(Moves){found, Moves.AutoscalerStarted}, unknown, false},
		"moved under a new autoscaler":      {[]func(Moves){found, moved, Moves.AutoscalerStarted}, unknown, true},
		"moved, and forgotten": {
			[]func(Moves){moved, func(m Moves) { m.Keep(func(int64) bool { return false }) }}, unknown, false,
		},
	} {
		moves := Moves{}
		for _, step := range tc.history {
			step(moves)
		}
		require.Equal(t, tc.refused, moves.Refuse(server, tc.drainStart), name)
		require.False(t, moves.Refuse(server, tc.drainStart), name)
	}
}

func TestDrainStartIsReadFromTheTaint(t *testing.T) {
	taints := []corev1.Taint{{Key: "other", Value: "1"}, {Key: DrainTaint, Value: "1767225600"}}
	require.True(t, epoch.Equal(DrainStart(taints)))
	require.Zero(t, DrainStart([]corev1.Taint{{Key: DrainTaint, Value: "soon"}}))
}
