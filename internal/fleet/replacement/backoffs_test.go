package replacement

import (
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
)

var cx33 = config.Offer{ServerType: "cx33", Location: "fsn1"}

func boughtAt(at time.Time) instance.Server {
	return instance.Server{ID: 2, Offer: cx33, Image: 9, Created: at, Status: hcloud.ServerStatusOff}
}

// restarted returns the backoffs of a provider that knows only the old server's label.
func restarted(label instance.Label) Backoffs {
	b := NewBackoffs()
	b.Recall(instance.Server{ID: 1, Labels: map[string]string{label.Key: label.Value}})
	return b
}

func TestPauseAfterAWastedServerDoublesThroughRestarts(t *testing.T) {
	backoffs, now := NewBackoffs(), start
	for _, minutes := range []time.Duration{20, 40, 80, 160, 320, 360, 360} {
		server := boughtAt(now)
		label := backoffs.Bought(server, now)
		require.True(t, config.ValidLabelValue(label.Value), label.Value)

		backoffs = restarted(label)
		require.Equal(t, label, backoffs.Bought(server, server.Created),
			"finding the server again counts no second try")
		due := backoffs.Due(cx33, server.Build(), false, timings)
		require.Equal(t, minutes*time.Minute, due.Sub(now))
		now = due
	}
}

func TestWhatLiftsThePause(t *testing.T) {
	server := boughtAt(start)
	backoffs := NewBackoffs()
	backoffs.Bought(server, start)
	require.True(t, backoffs.Due(cx33, instance.Build{Image: 10}, false, timings).Before(start), "another image")
	require.True(t, backoffs.Due(cx33, server.Build(), true, timings).Before(start), "a server that may yet work")
	backoffs.Worked(server)
	require.True(t, backoffs.Due(cx33, server.Build(), false, timings).Before(start), "one that has worked")
}

func TestPauseAfterANodeThatWasNotDrainedDoublesThroughRestarts(t *testing.T) {
	backoffs := NewBackoffs()
	for i, hours := range []time.Duration{2, 4, 8} {
		now := start.Add(time.Duration(i) * 24 * time.Hour)
		backoffs = restarted(backoffs.GaveUp(1, "a budget", now))
		require.Equal(t, hours*time.Hour, backoffs.NotDrained[1].Due().Sub(now))
	}
}

func TestGarbledLabelHoldsNothingBack(t *testing.T) {
	for _, key := range []string{config.NotDrainedLabel, config.TriedLabelPrefix + "cx33_fsn1"} {
		require.Equal(t, NewBackoffs(), restarted(instance.Label{Key: key, Value: "soon"}))
	}
}

func TestTryThatLeavesAServerDoublesTheWaitUpToSixHours(t *testing.T) {
	stock, now := NewStock(), start
	for _, minutes := range []time.Duration{20, 40, 80, 160, 320, 360} {
		stock.TryFailed(cx33, boughtAt(now), timings, now)
		require.Equal(t, minutes*time.Minute, stock.Due(cx33, timings).Sub(now))
		now = stock.Due(cx33, timings)
	}
	stock.Delivered(cx33, start)
	require.Equal(t, SoldOut, stock.Of(cx33), "an order from before the last failure proves nothing")
	stock.Delivered(cx33, now)
	require.Equal(t, InStock, stock.Of(cx33))
}

func TestRefusedTriesTakeTurns(t *testing.T) {
	stock := NewStock()
	for _, location := range []string{"fsn1", "nbg1", "hel1"} {
		stock.TryFailed(config.Offer{ServerType: "cx33", Location: location}, instance.Server{}, timings, start)
	}
	require.Equal(t, start.Add(time.Minute), stock.NextTry)
	require.Equal(t, start.Add(10*time.Minute), stock.Due(cx33, timings))
}

var (
	start   = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	timings = contract.Stock()
)
