package replacement

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
)

func TestServerHasAPartInOneReplacementAtMost(t *testing.T) {
	server := func(id int64, role instance.Role) instance.Instance {
		return instance.Instance{
			Key: instance.Key(id), Phase: instance.Running, Role: role, Server: instance.Server{ID: id},
		}
	}
	old, added := server(1, instance.Member), server(2, instance.Member)
	require.True(t, Records{}.MayPair(old, added))
	require.True(t, Records{1: {Phase: Retiring}}.MayPair(server(1, instance.Retiring), added),
		"a further one for the same old server")
	require.False(t, Records{}.MayPair(old, old), "its label names itself")
	require.False(t, Records{}.MayPair(server(1, instance.Surge), added), "the old one is itself new")
	require.False(t, Records{}.MayPair(old, server(2, instance.Surge)), "it is paired already")
	require.False(t, Records{2: {Phase: Joining}}.MayPair(old, added), "it is itself being replaced")
}
