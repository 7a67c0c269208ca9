package main

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

func TestSimulateCopiesAProjectAndLeavesItAlone(t *testing.T) {
	t.Parallel()
	original, e := newProject(t)
	original.SetTokens(map[string]simulator.Access{e["HCLOUD_TOKEN"]: simulator.ReadOnly})
	original.AddFirewall(0, "only-here")
	original.AddServer(simulator.Server{Name: "db"})

	p := startProcess(t, os.Args[0], env{
		"HCLOUD_ENDPOINT": e["HCLOUD_ENDPOINT"], "HCLOUD_TOKEN_FILE": writeFile(t, e["HCLOUD_TOKEN"]+"\n"),
	},
		"simulate", "--address=127.0.0.1:0", "--copy-project", "--ssh-key=added", "--primary-ip=FSN1:role=egress")
	p.await(`a copy of your project \(servers: 1\)`)
	stockURL := p.await(`^curl -X PUT -d 0 (\S+)`)[0]
	e["HCLOUD_ENDPOINT"], e["HCLOUD_FIREWALL"], e["HCLOUD_SSH_KEY"] = p.await(`HCLOUD_ENDPOINT=(\S+)`)[0],
		"only-here", "added"

	out, err := run(t, e, append([]string{"validate"}, examplePools...)...)
	require.NoError(t, err, out)
	require.Contains(t, out, "only-here")

	client := hcloud.NewClient(hcloud.WithEndpoint(e["HCLOUD_ENDPOINT"]), hcloud.WithToken("any"))
	addresses, err := client.PrimaryIP.AllWithOpts(t.Context(), hcloud.PrimaryIPListOpts{
		ListOpts: hcloud.ListOpts{LabelSelector: "role=egress"},
	})
	require.NoError(t, err)
	require.Len(t, addresses, 1)
	create := func(name string) error {
		_, _, err := client.Server.Create(t.Context(), hcloud.ServerCreateOpts{
			Name: name, ServerType: &hcloud.ServerType{Name: "cx23"}, Image: &hcloud.Image{Name: "debian-12"},
		})
		return err
	}
	require.NoError(t, create("a"))
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPut, stockURL, strings.NewReader("0"))
	require.NoError(t, err)
	resp, err := http.DefaultClient.Do(req)
	require.NoError(t, err)
	require.NoError(t, resp.Body.Close())
	require.ErrorContains(t, create("b"), "resource_unavailable")

	reads := original.Requests("GET /pricing", "GET /locations", "GET /server_types", "GET /images", "GET /firewalls",
		"GET /networks", "GET /ssh_keys", "GET /placement_groups", "GET /primary_ips", "GET /servers")
	require.Equal(t, []int{10, 10}, []int{reads, original.Requests()}, "one read of each kind, and nothing else")
	require.NoError(t, p.Process.Signal(os.Interrupt))
	_, err = p.finish()
	require.NoError(t, err)
}

func TestSimulateSaysWhyItCannotCopy(t *testing.T) {
	t.Parallel()
	const token = "Xq7Lm2Rv9Tz4Kp1Wb8Nc5Hd3Gf6Js0YaXq7Lm2Rv9Tz4Kp1Wb8Nc5Hd3Gf6Js0Ya"
	for want, spoil := range map[string]func(*simulator.Cloud, env){
		"HCLOUD_TOKEN: not set":  func(_ *simulator.Cloud, e env) { delete(e, "HCLOUD_TOKEN") },
		"unable to authenticate": func(c *simulator.Cloud, _ env) { c.SetTokens(map[string]simulator.Access{}) },
		"for token [redacted] reached": func(c *simulator.Cloud, _ env) {
			c.Inject(simulator.Fault{
				Status: 429, Code: "rate_limit_exceeded", Message: "for token '" + token + "' reached",
			})
		},
		"/v1": func(_ *simulator.Cloud, e env) {
			e["HCLOUD_ENDPOINT"] = strings.TrimSuffix(e["HCLOUD_ENDPOINT"], "/v1")
		},
	} {
		original, e := newProject(t)
		e["HCLOUD_TOKEN"] = token
		spoil(original, e)
		out, err := startProcess(t, os.Args[0], e, "simulate", "--address=127.0.0.1:0", "--copy-project").finish()
		require.Error(t, err)
		require.Contains(t, out, want)
		require.NotContains(t, out, token[:8])
	}
}

func TestSimulateSaysThatItsCatalogueIsNotHetzners(t *testing.T) {
	t.Parallel()
	p := startProcess(t, os.Args[0], nil, "simulate", "--address=127.0.0.1:0")
	p.await(`HCLOUD_ENDPOINT=`)
	require.NoError(t, p.Process.Signal(os.Interrupt))
	out, err := p.finish()
	require.NoError(t, err)
	require.Contains(t, out, "missing here may well exist at Hetzner")
}

func TestSimulateRehearsesAUsersOwnConfiguration(t *testing.T) {
	t.Parallel()
	p := startProcess(t, os.Args[0], nil, "simulate", "--address=127.0.0.1:0",
		"--boot-time=0", "--sold-out=cx33:fsn1", "--quota=1",
		"--firewall=4711", "--network=prod", "--subnet=10.7.0.0/16",
		"--ssh-key=me", "--placement-group=apart", "--snapshot=x86:os=mine")
	e := exampleEnv(p.await(`HCLOUD_ENDPOINT=(\S+)`)[0])
	e["HCLOUD_FIREWALL"], e["HCLOUD_NETWORK"], e["HCLOUD_SSH_KEY"] = "4711", "prod", "me"
	e["HCLOUD_CLUSTER_CONFIG_FILE"] = writeFile(t,
		`{"imagesForArch": {"amd64": "os=mine"}, "defaultSubnetIPRange": "10.7.0.0/16",
		"nodeConfigs": {"edge": {"placementGroup": "apart"}, "workers": {}}}`)

	server := startServe(t, os.Args[0], e, "--insecure")
	server.connect(nil)
	require.Equal(t, []string{"out_of_stock"}, server.grow("workers", 1))
	require.ElementsMatch(t, []string{"RUNNING", "quota_exceeded"}, server.grow("edge", 2))

	require.NoError(t, p.Process.Signal(os.Interrupt))
	_, err := p.finish()
	require.NoError(t, err)
}

func TestSimulateReportsAllBadFlags(t *testing.T) {
	_, err := run(t, nil, "simulate", "--address=127.0.0.1:0", "--sold-out=cx23:ash",
		"--subnet=10.0.0.0", "--snapshot=os=talos", "--quota=-5")
	for _, want := range []string{"--sold-out=cx23:ash", "--subnet=10.0.0.0", "--snapshot=os=talos", "--quota"} {
		require.ErrorContains(t, err, want)
	}
}
