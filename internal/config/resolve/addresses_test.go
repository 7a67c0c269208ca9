package resolve

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
)

func TestOnlyASelectorThatCanBeMatchedHereIsWidenedToItsKey(t *testing.T) {
	for selector, want := range map[string]string{
		"role=egress":          "role",
		"team=web,role=egress": "role",
		"role":                 "role",
		"role!=egress":         "role!=egress",
		"role=egress,!old":     "role=egress,!old",
		"role in (a,b)":        "role in (a,b)",
	} {
		require.Equal(t, want, sharedQuery(config.PrimaryIPs{Ref: config.Ref{Value: selector}}), selector)
	}
	require.Empty(t, sharedQuery(config.PrimaryIPs{Ref: config.Ref{Value: "[mail]"}, List: []string{"mail"}}))
}
