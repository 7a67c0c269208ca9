package config_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzNodesFlag(f *testing.F) {
	for _, seed := range []string{web, " 0:0:CPX32:HEL1:a_b ", "5:3:a:b:c", "::::", ""} {
		f.Add(seed)
	}
	legacy := env{"HCLOUD_CLUSTER_CONFIG": "", "HCLOUD_CLOUD_INIT": encode("x")}
	f.Fuzz(func(t *testing.T, flag string) {
		cfg, problems := load(legacy, flag)
		require.Equal(t, problems.Err(false) == nil, len(cfg.Pools) == 1, "a flag yields a pool or an error")
		for _, pool := range cfg.Pools {
			require.True(t, 0 <= pool.Min && pool.Min <= pool.Max)
			offer := pool.Choices[0].Offer
			again, _ := load(legacy,
				fmt.Sprintf("%d:%d:%s:%s:%s", pool.Min, pool.Max, offer.ServerType, offer.Location, pool.Name))
			require.Equal(t, []string{pool.Name, offer.ServerType}, []string{
				again.Pools[0].Name, again.Pools[0].Choices[0].ServerType,
			})
		}
	})
}

func FuzzClusterConfig(f *testing.F) {
	f.Add(clean)
	f.Add(`{"nodeConfigs": {"Web": {"cloudInit": "a", "fallbacks": [{}], "taints": ` +
		`[{"key": 1}], "reserved": {"cpu": 1e3}, "subnetIPRange": "::/0",}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		cfg, problems := load(env{"HCLOUD_CLUSTER_CONFIG": encode(text)}, web)
		for _, p := range problems {
			require.NotEmpty(t, p.Message)
		}
		if len(problems) > 0 {
			return
		}
		// What encoding/json, and so the built-in provider, reads as user data is what we send.
		var plain struct {
			NodeConfigs map[string]struct{ CloudInit string }
		}
		if json.Unmarshal([]byte(text), &plain) == nil && plain.NodeConfigs["Web"].CloudInit != "" {
			require.EqualValues(t, plain.NodeConfigs["Web"].CloudInit, cfg.Pools[0].UserData)
		}
	})
}
