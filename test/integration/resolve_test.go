package integration_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

const ubuntuX86, ubuntuArm, debianX86 = 161547269, 161547270, 114690387

var subnet = netip.MustParsePrefix

func deprecate(r *rig, serverType string, end time.Time) {
	r.cloud.UpdateServerType(serverType, func(t *schema.ServerType) {
		for i := range t.Locations {
			t.Locations[i].Deprecation = &schema.DeprecationInfo{UnavailableAfter: end}
		}
	})
}

func TestPoolThatCannotGrowSaysWhyAndHarmsNoOther(t *testing.T) {
	for name, tc := range map[string]struct{ offer, entry, want string }{
		"unknown type": {"cx99:fsn1", `{}`, `the API lists no server type "cx99"`},
		"retired type": {"cx33:fsn1", `{}`, "cx33 in fsn1 was retired on 1999-12-31"},
		"type elsewhere": {
			"cpx11:fsn1", `{}`, "cpx11 is not offered in fsn1; choose another type, or one of its locations: ash, hil",
		},
		"unknown location": {"cx23:ber1", `{}`, `the API lists no location "ber1"`},
		"datacenter":       {"cx23:fsn1-dc14", `{}`, `write its location, "fsn1"`},
		"unknown image": {
			"cx23:fsn1", `{"imagesForArch": {"amd64": "ubuntu-20.04"}}`,
			`no amd64 image has the id, name or labels "ubuntu-20.04"`,
		},
		"malformed selector": {
			"cx23:fsn1", `{"imagesForArch": {"amd64": "os in talos&page=2"}}`, "nor a valid label selector",
		},
		"wrong architecture": {
			"cax11:fsn1", `{"imagesForArch": {"arm64": 9001}}`, "image 9001 is for amd64; give an image for arm64",
		},
		"image too large": {
			"cx23:fsn1", `{"imagesForArch": {"amd64": 9003}}`, "needs a disk of 80 GB, and cx23 has 40 GB",
		},
		"user data": {"cx23:fsn1", `{"cloudInit": "` + strings.Repeat("x", 32<<10+1) + `"}`, "32769 bytes"},
		"firewalls": {"cx23:fsn1", `{"firewalls": [101, 102, 103, 104, 105, 106]}`, "it has 6 firewalls"},
		"label value": {
			"cx23:fsn1", `{"serverLabels": {"team": "a b"}}`, `"a b" cannot be a server label's value`,
		},
		"reserved label": {
			"cx23:fsn1", `{"serverLabels": {"hetzner.cloud/x": "y"}}`,
			`"hetzner.cloud/x" cannot be a server label's key`,
		},
		"no interface": {
			"cx23:fsn1", `{"publicIPv4": false, "publicIPv6": false}`, "neither a public address nor a network",
		},
		"other zone": {"cpx11:ash", `{"network": "k8s"}`, "ash is in the network zone us-east"},
		"all reserved": {
			"cx23:fsn1", `{"reserved": {"memory": "4Gi"}}`, "reserving 4Gi leaves pods nothing on a cx23",
		},
	} {
		simulateCase(t, name, func(t *testing.T, r *rig) {
			deprecate(r, "cx33", time.Date(1999, 12, 31, 0, 0, 0, 0, time.UTC))
			r.cloud.AddSnapshot(9003, "x86", nil)
			r.cloud.UpdateImage(9003, func(i *schema.Image) { i.DiskSize = 80 })
			for id := int64(104); id <= 106; id++ {
				r.cloud.AddFirewall(id, fmt.Sprint("firewall-", id))
			}
			r.addMembers("broken", 1)
			r.env["HCLOUD_STRICT"] = "true"
			r.configure(`"web": {}, "broken": ` + tc.entry)
			r.start("0:3:cx23:fsn1:web", "0:3:"+tc.offer+":broken")

			require.Equal(t, 1, r.logs.count("A node group cannot grow"))
			err := r.group("broken").IncreaseSize(1)
			require.ErrorContains(t, err, `pool "broken" cannot grow`)
			require.ErrorContains(t, err, tc.want)
			require.InDelta(t, 1, r.metric("group_blocked", "broken"), 0)
			require.NotNil(t, r.group("broken").TemplateNodeInfo().Node)

			r.grow("web", 1)
			r.requireHealthy(1)
			require.Equal(t, 1, r.cloud.Requests(routeCreate))
			holder := r.NodeGroupForNode(nodeOf(r.members("broken")[0].ID)).ID()
			require.NoError(t, r.remove(holder, r.running(holder)...))
			require.Len(t, r.cloud.Deleted(), 1)
		})
	}
}

func TestPoolNameStaysTextInTheListQuery(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.configure(`"web": {}, "x),!y": {}`)
		r.addMembers("web", 2)
		r.start("0:3:cx23:fsn1:web", "0:3:cx23:fsn1:x),!y")
		r.requireHealthy(2)
		require.ErrorContains(t, r.group("x),!y").IncreaseSize(1), "its name cannot be the value of the server label")
	})
}

func TestPoolRecoversWhenItsImageAppears(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.configure(`"web": {"imagesForArch": {"amd64": "os=flatcar"}}`)
		r.start("0:3:cx23:fsn1:web")
		require.Error(t, r.group("web").IncreaseSize(1))

		r.cloud.AddSnapshot(9010, "x86", map[string]string{"os": "flatcar"})
		r.scan(6 * time.Minute)
		r.grow("web", 1)
		r.requireHealthy(1)
		require.Equal(t, 1, r.logs.count("can grow again"))
	})
}

func TestSelectorFollowsTheNewestAvailableSnapshot(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.start("0:3:cx23:fsn1:web")
		r.grow("web", 1)
		for id, architecture := range []string{"x86", "arm", "x86"} {
			r.cloud.AddSnapshot(int64(9010+id), architecture, map[string]string{"os": "talos"})
			r.scan(time.Second)
		}
		r.cloud.UpdateImage(9012, func(i *schema.Image) { i.Status = "creating" })
		r.grow("web", 1)
		r.cloud.Inject(simulator.Fault{Route: "GET /images"})
		r.grow("web", 1)

		servers := r.members("web")
		require.Equal(t, []int64{9001, 9010, 9010}, []int64{servers[0].Image, servers[1].Image, servers[2].Image},
			"while images cannot be listed, the last known one serves")
	})
}

func TestImageIsFoundByIDNameOrBareLabel(t *testing.T) {
	for ref, want := range map[string]int64{
		`9001`: 9001, `"debian-12"`: debianX86, `"os"`: 9001, `"os in (talos, flatcar),!broken"`: 9001,
	} {
		simulateCase(t, ref, func(t *testing.T, r *rig) {
			r.cloud.UpdateImage(debianX86, func(i *schema.Image) {
				i.Deprecation = &schema.DeprecationInfo{UnavailableAfter: time.Date(2028, 6, 30, 0, 0, 0, 0, time.UTC)}
			})
			r.configure(`"web": {"imagesForArch": {"amd64": ` + ref + `}}`)
			r.start("0:3:cx23:fsn1:web")
			r.grow("web", 1)
			require.Equal(t, want, r.members("web")[0].Image)
			require.Equal(t, want == debianX86, r.logs.count("cannot be ordered after 2028-06-30") == 1)
		})
	}
}

func TestPlacementGroupsMustHoldTheirPoolsAtMax(t *testing.T) {
	for name, tc := range map[string]struct {
		a, b       string
		maxA, maxB int
		fits       bool
	}{
		"one group, shared":      {`"spread"`, `401`, 6, 4, true},
		"one group, too small":   {`"spread"`, `401`, 6, 5, false},
		"overlapping groups":     {`"spread", "second"`, `"spread"`, 10, 10, true},
		"overlapping, too small": {`"spread", "second"`, `"spread"`, 11, 10, false},
		"a group listed twice":   {`"spread", 401`, `"second"`, 11, 1, false},
	} {
		simulateCase(t, name, func(t *testing.T, r *rig) {
			r.cloud.AddPlacementGroup(402, "second")
			r.configure(fmt.Sprintf(`"a": {"placementGroups": [%s]}, "b": {"placementGroup": %s}`, tc.a, tc.b))
			err := r.build(fmt.Sprintf("0:%d:cx23:fsn1:a", tc.maxA), fmt.Sprintf("0:%d:cx23:fsn1:b", tc.maxB))
			if tc.fits {
				require.NoError(t, err)
			} else {
				require.ErrorContains(t, err, "too few for the max of their pools")
			}
		})
	}
}

func TestPlacementGroupsFillByTheirRealOccupancy(t *testing.T) {
	occupancy := func(r *rig) map[int64]int {
		counts := map[int64]int{}
		for _, s := range r.members("web") {
			counts[s.PlacementGroup]++
		}
		return counts
	}
	addStrangers := func(r *rig, group int64, n int) {
		for i := range n {
			r.cloud.AddServer(simulator.Server{Name: fmt.Sprint("stranger-", group, i), PlacementGroup: group})
		}
	}
	simulate(t, func(t *testing.T, r *rig) {
		r.cloud.AddPlacementGroup(402, "second")
		r.cloud.AddPlacementGroup(403, "third")
		r.configure(`"web": {"placementGroups": ["spread", "second", "third"]}`)
		r.start("0:30:cx23:fsn1:web")
		addStrangers(r, 401, 4)

		r.order("web", 12)
		r.scan(scanInterval)
		require.Equal(t, map[int64]int{401: 6, 402: 6}, occupancy(r))
		require.Equal(t, 12, r.cloud.Requests(routeCreate), "no create was refused")

		addStrangers(r, 402, 4) // Since the last reading.
		r.grow("web", 11)
		require.Equal(t, map[int64]int{401: 6, 402: 6, 403: 10}, occupancy(r))
		r.takeFailures("web", 1, "placement_group_full")

		require.NoError(t, r.remove("web", r.running("web")[0]))
		r.scan(scanInterval)
		r.grow("web", 1)
		require.Equal(t, map[int64]int{401: 6, 402: 6, 403: 10}, occupancy(r))
	})
}

func TestPoolLeavesRoomInThePlacementGroupThatAnotherDependsOn(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.cloud.AddPlacementGroup(402, "second")
		r.configure(`"roomy": {"placementGroups": ["spread", "second"]}, "web": {"placementGroup": "spread"}`)
		r.start("0:12:cx23:fsn1:roomy", "0:8:cx23:fsn1:web")
		r.grow("roomy", 12)
		r.grow("web", 8)
		require.Len(t, r.running("roomy"), 12)
		r.requireHealthy(8)
	})
}
