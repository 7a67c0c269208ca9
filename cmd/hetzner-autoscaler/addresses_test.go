package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

func TestValidateListsAddressesAndSaysIfTheyAreTooFew(t *testing.T) {
	t.Parallel()
	const (
		egress  = `"primaryIPs": "role=egress"`
		listing = " Primary IPs role=egress\n" +
			" fsn1 198.18.0.1, 198.18.0.2 (in use), 198.18.0.4 (skipped), 198.18.0.5 (skipped)\n hel1 198.18.0.3\n"
	)
	for name, tc := range map[string]struct{ web, db, notice string }{
		"enough": {web: egress},
		"no room for a replacement": {
			web: egress + `, "replace": {"when": ["image"]}`,
			notice: "in fsn1 number 2, and the max of web takes 2, plus 1 for maxSurge: " +
				"a replacement needs a free address",
		},
		"the fallback's count too": {
			web: egress + `, "replace": {"when": ["image"]}, "fallbacks": [{"location": "hel1"}]`,
		},
		"a fallback without any": {
			web:    egress + `, "fallbacks": [{"location": "nbg1"}]`,
			notice: `matches "role=egress" in nbg1, so the pool gets no server there`,
		},
		"pools share them": {web: egress, db: egress, notice: "the max of db, web takes 3; add 1"},
	} {
		t.Run(name, func(t *testing.T) {
			cloud, e := readOnlyProject(t)
			for _, ip := range []simulator.PrimaryIP{
				{}, {Assignee: 1}, {Location: "hel1"}, {Blocked: true}, {AutoDelete: true}, {IPv6: true},
			} {
				ip.Labels = map[string]string{"role": "egress"}
				cloud.AddPrimaryIP(ip)
			}
			cloud.AddPrimaryIP(simulator.PrimaryIP{})
			e["HCLOUD_STRICT"] = "true"
			e["HCLOUD_CLUSTER_CONFIG_FILE"] = writeFile(t,
				`{"imagesForArch": {"amd64": 9001}, "nodeConfigs": {"web": {`+tc.web+`}, "db": {`+tc.db+`}}}`)

			out, err := run(t, e, "validate", "--nodes=0:2:cx23:fsn1:web", "--nodes=0:1:cx23:fsn1:db")
			require.NoError(t, err, out)
			require.Contains(t, out, listing)
			require.Contains(t, out,
				"notice: nodeConfigs.web.primaryIPs: 198.18.0.4 is skipped, because Hetzner has blocked it")
			require.Contains(t, out, "198.18.0.5 is skipped, because it has auto_delete")
			require.Contains(t, out, tc.notice)
			require.Equal(t, tc.notice != "", strings.Contains(out, "usable"), out)
		})
	}
}

func TestPlanReplacesNoMoreServersThanThereAreAddressesFor(t *testing.T) {
	t.Parallel()
	const adopt, roll = "replace: {when: addresses}", "serverType: cx33, replace: {when: serverType}"
	for name, tc := range map[string]struct {
		keys           string
		free, assigned int
		says           []string
	}{
		"one for each": {adopt, 2, 0, []string{"replace 2 servers (web-1, web-2) for addresses"}},
		"one for two": {
			adopt, 1, 0, []string{"replace 1 server (web-1) for addresses", "cx23 in fsn1 needs a free Primary IP"},
		},
		"a spare one goes round": {roll, 1, 2, []string{"replace 2 servers (web-1, web-2) for serverType"}},
		"none is spare": {
			roll, 0, 2, []string{"stay as they are 2 servers", "cx33 in fsn1 needs a free Primary IP"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			cloud, e := runningProject(t)
			addAddresses(cloud, tc.free, cloud.Servers()[:tc.assigned]...)
			configureWeb(t, e, "primaryIPs: role=egress, "+tc.keys)
			out, _ := run(t, e, "plan")
			for _, text := range tc.says {
				require.Contains(t, out, text)
			}
		})
	}
}

func TestStatusCountsFreeAddressesAndNamesTheMemberWithoutOne(t *testing.T) {
	t.Parallel()
	cloud, e := runningProject(t)
	addAddresses(cloud, 2, cloud.Servers()[0])
	configureWeb(t, e, "primaryIPs: role=egress")

	out, err := run(t, e, "status", "--nodes=0:4:cx23:fsn1:web")
	require.NoError(t, err, out)
	require.Contains(t, out, "Primary IPs that match role=egress in fsn1: 2 free, 1 in use\n")
	require.Contains(t, out, "Drift of web-2: has no Primary IP that matches role=egress\n")
}

func TestStatusCallsAPoolStuckWhoseSelectorMatchesNoAddress(t *testing.T) {
	t.Parallel()
	cloud, e := readOnlyProject(t)
	delete(e, "HCLOUD_STRICT")
	addAddresses(cloud, 2)
	configureWeb(t, e, "primaryIPs: role=egres")
	out, err := run(t, e, "status", "--exit-code", "--nodes=0:4:cx23:fsn1:web")
	require.ErrorIs(t, err, errNeedsAttention, out)
	require.Contains(t, out, `no IPv4 Primary IP matches the label selector "role=egres"`)

	configureWeb(t, e, "primaryIPs: role=egress")
	out, err = run(t, e, "status", "--exit-code", "--nodes=0:4:cx23:hel1:web")
	require.ErrorIs(t, err, errNeedsAttention, out)
	require.Contains(t, out, `No Primary IP is free: cx23 in hel1 (no usable one matches "role=egress")`)

	configureWeb(t, e, "primaryIPs: role=egress, fallbacks: [nbg1]")
	out, err = run(t, e, "status", "--exit-code", "--nodes=0:4:cx23:fsn1:web")
	require.NoError(t, err, out)
}

// addAddresses adds so many free ones, and gives each server a further one.
func addAddresses(cloud *simulator.Cloud, free int, servers ...simulator.Server) {
	egress := simulator.PrimaryIP{Labels: map[string]string{"role": "egress"}}
	for range free {
		cloud.AddPrimaryIP(egress)
	}
	for _, s := range servers {
		egress.Assignee = s.ID
		id := cloud.AddPrimaryIP(egress)
		cloud.UpdateServer(s.ID, func(s *simulator.Server) { s.PrimaryIP = id })
	}
}
