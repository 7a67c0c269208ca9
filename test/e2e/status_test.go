//go:build e2e

package e2e

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestStatusNamesASoldOutPoolAndOneWhoseServersNeverJoin(t *testing.T) {
	bothWays(t, func(t *testing.T, c *cluster) {
		a := c.deploy(setup{pools: []pool{
			{nodes: "0:5:cx23:fsn1:healthy"},
			{nodes: "0:5:cx33:fsn1:scarce"},
			{nodes: "0:5:cx23:fsn1:broken", CloudInit: "#!/bin/sh\nexit 1\n", MaxNodeProvisionTime: "10s"},
		}})
		c.addPods(1, selecting(poolLabel, "healthy"))
		c.awaitBound(1)
		text, exitCode := a.askStatus()
		require.Contains(t, text, "Nothing needs attention.")
		require.Zero(t, exitCode, text)

		c.cloud.SetStock("cx33", "fsn1", 0)
		c.addPods(1, selecting(poolLabel, "scarce"))
		c.addPods(1, selecting(poolLabel, "broken"))
		c.await("the server that never joined to go", func() bool { return len(c.cloud.Deleted()) > 0 })
		a.settle()

		text, exitCode = a.askStatus()
		attention := attentionIn(text)
		assert.Regexp(t, `Pool scarce cannot grow\. Sold out.*: cx33 in fsn1`, attention)
		assert.Regexp(t, `Pool broken has servers that never joined.*removed \d+ such server.*join token`, attention)
		assert.NotContains(t, attention, "healthy")
		assert.Equal(t, 1, exitCode)
	})
}

// attentionIn returns the first part of a status, which says what needs attention.
func attentionIn(status string) string {
	attention, _, _ := strings.Cut(status, "\n\n")
	return attention
}

// metric returns the value of one of the provider's series, which must exist.
func (a *autoscaler) metric(series string) float64 {
	t := a.cluster.t
	page, ok := a.cluster.get("http://" + a.provider.webAddress + "/metrics")
	require.True(t, ok, page)
	_, rest, found := strings.Cut(page, "\n"+series+" ")
	require.True(t, found, "there is no series %s", series)
	written, _, _ := strings.Cut(rest, "\n")
	value, err := strconv.ParseFloat(written, 64)
	require.NoError(t, err)
	return value
}

// askStatus runs the status command without a token or a config.
func (a *autoscaler) askStatus() (text string, exitCode int) {
	c := a.cluster
	cmd := c.tool(providerBinary, "status", "--exit-code", "--provider=http://"+a.statusAddress)
	cmd.Env = append(cmd.Env, "HCLOUD_ENDPOINT="+c.endpoint)
	output, err := cmd.CombinedOutput()
	require.NotNil(c.t, cmd.ProcessState, "status did not start: %v", err)
	return string(output), cmd.ProcessState.ExitCode()
}
