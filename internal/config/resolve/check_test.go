package resolve

import (
	"encoding/base64"
	"net/netip"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hetznerapi"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

// loadGroup resolves one pool against the sample project and a few oddities.
func loadGroup(t *testing.T, offer, keys string) *Group {
	cloud := simulator.New(simulator.Options{})
	cloud.AddSampleProject()
	cloud.AddNetwork(0, "american", "us-east", netip.MustParsePrefix("10.0.0.0/24"))
	for _, name := range []string{"a", "b", "c"} {
		cloud.AddFirewall(0, name)
	}
	deprecate := func(end time.Time) func(*schema.Image) {
		return func(i *schema.Image) { i.Deprecation = &schema.DeprecationInfo{UnavailableAfter: end} }
	}
	for id, change := range map[int64]func(*schema.Image){
		8001: func(i *schema.Image) { i.DiskSize = 80 },
		8002: func(i *schema.Image) { i.Status = "creating" },
		8003: deprecate(time.Now().AddDate(0, 0, -1)),
		8004: deprecate(time.Now().AddDate(0, 0, 1)),
	} {
		cloud.AddSnapshot(id, "x86", nil)
		cloud.UpdateImage(id, change)
	}
	env := map[string]string{
		config.EnvToken: "token", config.EnvEndpoint: "http://simulator.invalid/v1",
		config.EnvClusterConfig: base64.StdEncoding.EncodeToString([]byte(
			`{"imagesForArch": {"amd64": "os=talos"}, "nodeConfigs": {"web": {` + keys + `}}}`)),
	}
	source := config.Source{
		Getenv: func(name string) string { return env[name] }, Nodes: []string{"0:3:" + offer + ":web"},
	}
	_, loaded := Load(t.Context(), source, Options{Client: hetznerapi.Options{Transport: cloud}})
	require.NoError(t, loaded.Err())
	return loaded.Resolved.Groups["web"][0]
}

func amd64Image(ref string) string { return `"imagesForArch": {"amd64": "` + ref + `"}` }

func TestGroupThatCannotGrowSaysWhyAndWhetherThatMayPass(t *testing.T) {
	const usual = "cx23:fsn1"
	for name, tc := range map[string]struct {
		offer, keys, why string
		mayRecover       bool
	}{
		"unknown type":          {"cx99:fsn1", "", `no server type "cx99"`, true},
		"unknown location":      {"cx23:ber1", "", `no location "ber1"`, true},
		"datacenter":            {"cx23:fsn1-dc14", "", `write its location, "fsn1"`, false},
		"type offered not here": {"cx23:ash", "", "not offered in ash", true},
		"another network zone":  {usual, `"network": "american"`, "has no subnet for the pool", false},
		"six firewalls": {
			usual, `"firewalls": ["cluster", "edge", "db", "a", "b", "c"]`, "it has 6 firewalls", false,
		},
		"no interface": {
			usual, `"publicIPv4": false, "publicIPv6": false`, "neither a public address nor a network", false,
		},
		"all reserved":     {usual, `"reserved": {"cpu": "2"}`, "leaves pods nothing", false},
		"no image for Arm": {"cax11:fsn1", "", "needs an arm64 image", false},
		"missing image":    {usual, amd64Image("os=none"), "no amd64 image has", true},
		"image for Arm":    {usual, amd64Image("9002"), "is for arm64", true},
		"image too large":  {usual, amd64Image("8001"), "needs a disk of 80 GB", true},
		"image not ready":  {usual, amd64Image("8002"), "is creating", true},
		"image retired":    {usual, amd64Image("8003"), "no amd64 image has", true},
	} {
		t.Run(name, func(t *testing.T) {
			g := loadGroup(t, tc.offer, tc.keys)
			require.ErrorContains(t, g.Blocked, tc.why)
			require.Equal(t, tc.mayRecover, g.MayRecover)
		})
	}
}

func TestGroupAtALimitCanGrow(t *testing.T) {
	for name, keys := range map[string]string{
		"five firewalls, one of them twice": `"firewalls": ["cluster", "edge", "db", "a", "b", "102"]`,
		"only a network":                    `"publicIPv4": false, "publicIPv6": false, "network": "k8s"`,
		"nearly all reserved":               `"reserved": {"cpu": "1999m"}`,
		"an image that retires tomorrow":    amd64Image("8004"),
	} {
		g := loadGroup(t, "cx23:fsn1", keys)
		require.NoError(t, g.Blocked, name)
	}
}
