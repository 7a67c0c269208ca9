package providerid_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract/providerid"
)

var notCloudServers = []string{
	"", "42", "hcloud://", "hrobot://42", "hcloud://bm-42", "hcloud://0", "hcloud://-42", "hcloud://+42",
	"hcloud://042",
	"hcloud://42 ", "HCLOUD://42", "hcloud://9223372036854775808", "aws:///eu/i-42", providerid.ForFailure("42"),
}

func TestOnlyTheCloudControllersFormNamesAServer(t *testing.T) {
	id, ok := providerid.Server("hcloud://8589934592")
	require.True(t, ok)
	require.EqualValues(t, 1<<33, id)
	for _, providerID := range notCloudServers {
		id, ok := providerid.Server(providerID)
		require.False(t, ok, providerID)
		require.Zero(t, id, providerID)
	}
}

func FuzzProviderID(f *testing.F) {
	for _, seed := range append(notCloudServers, "hcloud://42") {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, providerID string) {
		id, isServer := providerid.Server(providerID)
		name, isFailure := providerid.Failure(providerID)
		require.Equal(t, isServer, id > 0)
		require.Equal(t, isServer, isServer && providerid.ForServer(id) == providerID, "a server has one spelling")
		require.Equal(t, isFailure, !isServer && providerid.ForFailure(name) == providerID)
	})
}
