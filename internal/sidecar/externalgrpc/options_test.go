package externalgrpc_test

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"
)

func (m wire) double(number protowire.Number, value float64) wire {
	return protowire.AppendFixed64(protowire.AppendTag(slices.Clone(m), number, protowire.Fixed64Type),
		math.Float64bits(value))
}

// The unneeded, unready and provision times, in each set of fields.

func legacyTimes(times ...time.Duration) (m wire) {
	for i, d := range times {
		m = m.bytes(protowire.Number(3+i), wire{}.int(1, d.Nanoseconds()))
	}
	return m
}

func currentTimes(times ...time.Duration) (m wire) {
	for i, d := range times {
		m = m.bytes(protowire.Number(8+i), wire{}.int(1, int64(d.Seconds())))
	}
	return m
}

func requireTimes(t *testing.T, options wire, want ...time.Duration) {
	t.Helper()
	for i, d := range want {
		legacy, current := options.all(protowire.Number(3+i)), options.all(protowire.Number(8+i))
		require.Len(t, legacy, 1, "an old client panics without it")
		require.Len(t, current, 1)
		require.Equal(t, d, time.Duration(legacy[0].at(1).asInt()))
		require.Equal(t, d, time.Duration(current[0].at(1).asInt())*time.Second)
	}
}

func (c legacyClient) options(times wire) wire {
	defaults := slices.Concat(wire{}.double(1, .5).double(2, .6).int(6, 1).int(7, 1), times)
	return c.call("NodeGroupGetOptions", legacyWeb.bytes(2, defaults)).at(1)
}

// run lets the autoscaler scan for a while, and returns the group in its last answer for each Node.
func (c legacyClient) run(d time.Duration) (groups []wire) {
	for end := time.Now().Add(d); time.Now().Before(end); {
		time.Sleep(10 * time.Second)
		c.call("Refresh", nil)
		groups = nil
		for _, server := range c.cloud.Servers() {
			node := wire{}.text(1, fmt.Sprint("hcloud://", server.ID)).text(2, server.Name)
			groups = append(groups, c.call("NodeGroupForNode", wire{}.bytes(1, node)).at(1))
		}
	}
	return groups
}

var defaultTimes = []time.Duration{10 * time.Minute, 20 * time.Minute, 15 * time.Minute}

func TestOptionsEchoWhatThePoolLeavesUnsetToEveryVersion(t *testing.T) {
	for version, times := range map[string]wire{
		"1.33":               legacyTimes(defaultTimes...),
		"1.34.2":             slices.Concat(legacyTimes(defaultTimes...), currentTimes(defaultTimes...)),
		"1.35":               currentTimes(defaultTimes...),
		"new before the old": slices.Concat(legacyTimes(1, 2, 3), currentTimes(defaultTimes...)),
	} {
		t.Run(version, func(t *testing.T) {
			withPoolConfig(t, `{"cloudInit": "x", "scaleDown": {"unneededTime": "3m"}}`,
				func(t *testing.T, c legacyClient) {
					options := c.options(times)
					requireTimes(t, options, 3*time.Minute, 20*time.Minute, 15*time.Minute)
					require.Equal(t, []float64{.5, .6}, []float64{options.at(1).asDouble(), options.at(2).asDouble()})
					require.Equal(t, []int{1, 1}, []int{options.at(6).asInt(), options.at(7).asInt()})
				})
		})
	}
}

func TestOptionsEchoTheFieldsOfANewerAutoscaler(t *testing.T) {
	withPoolConfig(t, `{"cloudInit": "x", "scaleDown": {"unneededTime": "3m"}}`, func(t *testing.T, c legacyClient) {
		options := c.options(currentTimes(defaultTimes...).bytes(40, wire{}.int(1, 900)).int(41, 1))
		requireTimes(t, options, 3*time.Minute)
		require.Equal(t, []int{900, 1}, []int{options.at(40).at(1).asInt(), options.at(41).asInt()})
	})
}

func TestOptionsCarryEachSettingAndADefaultOfZero(t *testing.T) {
	const pool = `{"cloudInit": "x", "maxNodeProvisionTime": ` +
		`"25m", "scaleDown": {"unreadyTime": "7m", "utilizationThreshold": 0.3}}`
	withPoolConfig(t, pool, func(t *testing.T, c legacyClient) {
		options := c.options(legacyTimes(0, time.Hour, time.Hour))
		requireTimes(t, options, 0, 7*time.Minute, 25*time.Minute)
		require.InDelta(t, .3, options.at(1).asDouble(), 1e-9)

		require.Empty(t, c.call("NodeGroupGetOptions", legacyWeb), "there are no defaults to echo")
		require.Empty(t, c.call("NodeGroupGetOptions", wire{}.text(1, "gone").bytes(2, legacyTimes(defaultTimes...))))
	})
}

func TestNewClientKeepsItsStartupTimeWhileANodeStarts(t *testing.T) {
	withPoolConfig(t, `{"cloudInit": "x", "scaleDown": {"unneededTime": "3m"}}`, func(t *testing.T, c legacyClient) {
		c.call("NodeGroupIncreaseSize", legacyResize(1))
		c.run(time.Minute)
		require.Empty(t, c.options(currentTimes(defaultTimes...)))
		requireTimes(t, c.options(legacyTimes(defaultTimes...)), 3*time.Minute)

		c.run(20 * time.Minute)
		requireTimes(t, c.options(currentTimes(defaultTimes...)), 3*time.Minute)
	})
}

func TestOnlyTheAnswerForAHeldNodeHasAHugeMin(t *testing.T) {
	withPoolConfig(t, `{"cloudInit": "x", "scaleDown": {"keepPaidHour": true}}`, func(t *testing.T, c legacyClient) {
		c.call("NodeGroupIncreaseSize", legacyResize(1))
		c.run(30 * time.Minute)
		c.call("NodeGroupIncreaseSize", legacyResize(1))
		groups := c.run(27 * time.Minute)

		late, early, listed := groups[0], groups[1], c.call("NodeGroups", nil).at(1)
		require.Equal(t, []int{1, math.MaxInt32, 1}, []int{
			late.at(2).asInt(), early.at(2).asInt(), listed.at(2).asInt(),
		})
		require.Equal(t, "web", string(early.at(1)))
		require.Equal(t, 5, early.at(3).asInt())
	})
}
