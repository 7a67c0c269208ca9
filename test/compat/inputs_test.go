package compat_test

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	hetzner "github.com/hetznerautoscaler/hetzner-autoscaler"
)

func TestOddConfigsThatAReleaseTookMeanTheSame(t *testing.T) {
	for name, c := range map[string]struct{ file, entry, userData string }{
		"JSON named .yaml": {"config.yaml", `"cloudInit": "\/join \ud83d\ude80", "labels": {
			// "old": "label",
			"role": "web"}`, "/join 🚀"},
		"a definition beside the flag":  {"config.json", `"cloudInit": "join", "serverType": "cx43", "location": "hel1", "max": 9`, "join"},
		"a malformed one beside it":     {"config.json", `"cloudInit": "join", "location": ["hel1"], "max": "many"`, "join"},
		"user data that now has advice": {"config.yaml", "cloudInit: ./join.yaml, replace: {maxSurge: 2}, labels: {team: a b}", "./join.yaml"},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), c.file)
			require.NoError(t, os.WriteFile(path, []byte(`{"imagesForArch": {"amd64": "9001"}, "nodeConfigs": {"web": {`+c.entry+`}}}`), 0o600))
			synctest.Test(t, func(t *testing.T) {
				cloud := newProject()
				env := map[string]string{"HCLOUD_ENDPOINT": inMemory, "HCLOUD_TOKEN": "token", "HCLOUD_CLUSTER_CONFIG_FILE": path}
				provider := start(t, hetzner.Options{NodeGroupSpecs: []string{"0:3:cx23:fsn1:web"}, Getenv: lookUp(env), Transport: cloud})
				scan(t, provider, time.Minute)
				web := provider.NodeGroups()[0]
				require.Equal(t, 3, web.MaxSize())
				require.NotContains(t, web.TemplateNodeInfo().Node.Labels, `// "old"`)
				require.NoError(t, web.IncreaseSize(1))
				scan(t, provider, time.Minute)
				server := cloud.Servers()[0]
				require.Equal(t, []string{"cx23", "fsn1", c.userData}, []string{server.Type, server.Location, server.UserData})
			})
		})
	}
}
