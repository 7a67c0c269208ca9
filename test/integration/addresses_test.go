package integration_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

const (
	routeAddresses = "GET /primary_ips"
	withEgress     = `"web": {"primaryIPs": "role=egress"}`
)

func (r *rig) addAddresses(n int, location string) (ids []int64) {
	for range n {
		ids = append(ids,
			r.cloud.AddPrimaryIP(simulator.PrimaryIP{Location: location, Labels: map[string]string{"role": "egress"}}))
	}
	return ids
}

// startWithAddresses starts a pool web of up to 60 with n addresses, and lets start-up pass.
func (r *rig) startWithAddresses(n int) (ids []int64) {
	ids = r.addAddresses(n, "fsn1")
	r.configure(withEgress)
	r.start("0:60:cx23:fsn1:web")
	r.scan(time.Minute)
	return ids
}

func (r *rig) addressesOf(pool string) (ids []int64) {
	for _, s := range r.members(pool) {
		ids = append(ids, s.PrimaryIP)
	}
	return ids
}

func (r *rig) freeAddresses(labelValues ...string) int {
	return int(r.metric("free_addresses", labelValues...))
}

func TestServersGetThePoolsAddressesAndTheRestOfTheOrderFails(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		for _, ip := range []simulator.PrimaryIP{
			{Blocked: true}, {AutoDelete: true}, {IPv6: true},
			{Location: "hel1"}, {Assignee: 1, AssigneeType: "load_balancer"},
		} {
			ip.Labels = map[string]string{"role": "egress"}
			r.cloud.AddPrimaryIP(ip)
		}
		r.cloud.AddPrimaryIP(simulator.PrimaryIP{Labels: map[string]string{"role": "mail"}})
		usable := r.startWithAddresses(3)
		require.Equal(t, 3, r.freeAddresses("web"))

		r.grow("web", 8)
		failure := r.takeFailures("web", 5, "no_address")
		require.Contains(t, failure.ErrorMessage, `"role=egress" is free in fsn1: 0 free, 4 in use, 2 skipped`)
		require.ElementsMatch(t, usable, r.addressesOf("web"))
		require.Equal(t, 3, r.cloud.Requests(routeCreate))
		require.Zero(t, r.freeAddresses("web"))
		require.Contains(t, r.status().text, "Primary IPs that match role=egress in fsn1: 0 free, 4 in use, 2 skipped")

		r.scan(2 * time.Hour)
		require.Equal(t, 1, r.logs.count("198.18.0.1 is skipped, because Hetzner has blocked it"))
		require.Equal(t, 1, r.logs.count("198.18.0.2 is skipped, because it has auto_delete"))
		require.Zero(t, r.metric("drifted_servers", "addresses"))
	})
}

func TestNextChoiceIsTriedWhenNoAddressIsFree(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		here, there := r.addAddresses(1, "fsn1"), r.addAddresses(1, "hel1")
		r.configure(`"web": {"primaryIPs": "role=egress", "fallbacks": [{"location": "hel1"}]}`)
		r.start("0:9:cx23:fsn1:web")
		const fallback = "web@cx23-hel1"
		require.Zero(t, r.group(fallback).MaxSize())

		r.grow("web", 2)
		require.Equal(t, 1, r.size("web"), "the autoscaler is to order just the rest")
		r.grow(fallback, 1)
		require.Equal(t, slices.Concat(here, there), r.addressesOf("web"))
	})
}

func TestPoolsThatShareASelectorAskForNoAddressTwice(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		all := r.addAddresses(10, "fsn1")
		r.configure(withEgress + `, "db": {"primaryIPs": "role=egress"}, "mail": {"primaryIPs": "role"}`)
		r.start("0:9:cx23:fsn1:web", "0:9:cx23:fsn1:db", "0:9:cx23:fsn1:mail")
		r.order("web", 4)
		r.order("db", 4)
		r.grow("mail", 2)
		require.ElementsMatch(t, all, slices.Concat(r.addressesOf("web"), r.addressesOf("db"), r.addressesOf("mail")))
		require.Equal(t, 10, r.cloud.Requests(routeCreate))
	})
}

func TestOrderKeepsItsAddressThroughAnUnclearAnswer(t *testing.T) {
	for name, fault := range map[string]simulator.Fault{
		"it made a server": {Status: 502, Applied: true},
		"it made none":     {Status: 502},
		"it was held back": {Status: 429, Code: "rate_limit_exceeded"},
	} {
		simulateCase(t, name, func(t *testing.T, r *rig) {
			all := r.addAddresses(2, "fsn1")
			r.configure(withEgress + `, "db": {"primaryIPs": "role=egress"}`)
			r.start("0:9:cx23:fsn1:web", "0:9:cx23:fsn1:db")
			fault.Route, fault.Skip, fault.Times = routeCreate, 1, 1
			r.cloud.Inject(fault)
			r.order("web", 4)
			time.Sleep(time.Second / 2)
			r.grow("db", 1)
			r.scan(time.Minute)

			r.takeFailures("db", 1, "no_address")
			r.takeFailures("web", 2, "no_address")
			require.ElementsMatch(t, all, r.addressesOf("web"))
		})
	}
}

// beforeFirstCreate runs change between the listing of the addresses and the create that rests on it.
func (r *rig) beforeFirstCreate(change func()) {
	r.transport = roundTripper(func(req *http.Request) (*http.Response, error) {
		if isCreate(req) && r.cloud.Requests(routeCreate) == 0 {
			change()
		}
		return r.cloud.RoundTrip(req)
	})
}

func TestOrderTakesTheNextAddressIfItsOwnIsLost(t *testing.T) {
	for name, lose := range map[string]func(*simulator.Cloud, int64){
		"taken": func(c *simulator.Cloud, id int64) {
			c.AddServer(simulator.Server{Name: fmt.Sprint("other", id), PrimaryIP: id})
		},
		"deleted": (*simulator.Cloud).RemovePrimaryIP,
	} {
		simulateCase(t, name, func(t *testing.T, r *rig) {
			lost := r.addAddresses(10, "fsn1")
			r.beforeFirstCreate(func() {
				for _, id := range lost {
					lose(r.cloud, id)
				}
			})
			left := r.startWithAddresses(2)
			r.grow("web", 2)
			r.requireHealthy(2)
			require.ElementsMatch(t, left, r.addressesOf("web"))
			require.Equal(t, 3, r.cloud.Requests(routeCreate), "one refusal is enough to learn of all ten")
		})
	}
}

func TestOrderEndsIfTheAPIRefusesAnAddressThatItListsAsFree(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.startWithAddresses(1)
		r.cloud.Inject(simulator.Fault{Route: routeCreate, Status: 422, Code: "primary_ip_assigned"})
		r.order("web", 1)
		r.scan(4 * time.Minute)
		r.takeFailures("web", 1, "no_address")
		require.Equal(t, 6, r.cloud.Requests(routeCreate))
	})
}

func TestOrderGoesByTheAddressesAsTheyAreNow(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		old := r.startWithAddresses(2)
		r.cloud.UpdatePrimaryIP(old[0], func(ip *simulator.PrimaryIP) { ip.AutoDelete = true })
		r.cloud.UpdatePrimaryIP(old[1], func(ip *simulator.PrimaryIP) { ip.Labels = nil })
		added := r.addAddresses(1, "fsn1")
		r.grow("web", 1)
		require.Equal(t, added, r.addressesOf("web"))
	})
}

func TestNoServerIsCreatedWhileTheAddressesCannotBeListed(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.startWithAddresses(2)
		r.cloud.Inject(simulator.Fault{Route: routeAddresses, Status: 503})
		r.grow("web", 2)
		require.Contains(t, r.takeFailures("web", 2, "api_error").ErrorMessage, "list the Primary IPs")
		require.Zero(t, r.cloud.Requests(routeCreate))
		require.Less(t, r.spent(func() { r.scan(time.Hour) }, routeAddresses), 80)
		require.Equal(t, 1, r.logs.count("Could not list the Primary IPs"))
	})
}

func TestOrderFailsEvenIfEachListingIsSlow(t *testing.T) {
	simulate(t, func(_ *testing.T, r *rig) {
		r.transport = roundTripper(func(req *http.Request) (*http.Response, error) {
			if req.URL.Path == "/v1/primary_ips" {
				time.Sleep(8 * time.Second)
			}
			return r.cloud.RoundTrip(req)
		})
		r.addAddresses(1, "hel1")
		r.startWithAddresses(0)
		r.grow("web", 1)
		r.takeFailures("web", 1, "no_address")
	})
}

func TestAddressThatADeletedServerIsAboutToReleaseIsWaitedFor(t *testing.T) {
	for name, meanwhile := range map[string]func(*rig){
		"at once":         func(*rig) {},
		"after a restart": func(r *rig) { time.Sleep(3 * time.Second); r.restart() },
	} {
		simulateCase(t, name, func(t *testing.T, r *rig) {
			all := r.startWithAddresses(2)
			r.grow("web", 2)
			r.scan(10 * time.Minute)
			require.Empty(t, r.scaleDown(r.members("web")[0].ID))
			meanwhile(r)

			listings := r.spent(func() { r.grow("web", 1) }, routeAddresses)
			require.Zero(t, r.metric("failures_total"))
			require.ElementsMatch(t, all, r.addressesOf("web"))
			require.Equal(t, 3, r.cloud.Requests(routeCreate))
			require.LessOrEqual(t, listings, 3)
		})
	}
}

// The list of servers forgets a deleted one at some point of the seconds for which its address stays assigned.
func TestReleaseIsWaitedForWheneverTheServerIsForgotten(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.startWithAddresses(1)
		r.grow("web", 1)
		for wait := range 12 {
			r.scan(5*time.Minute + time.Duration(wait)*5*time.Second)
			require.Empty(t, r.scaleDown(r.members("web")[0].ID))
			r.scan(3 * time.Second)
			r.scan(time.Second)
			r.grow("web", 1)
			require.Empty(t, r.failed("web"))
		}
	})
}

func TestFreeAddressesFollowAdditionsAndDeletions(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.startWithAddresses(1)
		for want := 2; want < 5; want++ {
			r.addAddresses(1, "fsn1")
			r.scan(5 * time.Minute)
			require.Equal(t, want, r.freeAddresses("web", "fsn1"))
		}
		r.grow("web", 1)
		require.Equal(t, 3, r.freeAddresses("web"))
		require.Empty(t, r.scaleDown(r.members("web")[0].ID))
		r.scan(time.Minute)
		require.Equal(t, 4, r.freeAddresses("web"))
	})
}

func TestOrderOfFiftyCostsAtMostThreeRequestsMore(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.addAddresses(60, "fsn1")
		var costs []int
		for _, entry := range []string{`"web": {}`, withEgress} {
			r.configure(entry)
			r.start("0:60:cx23:fsn1:web")
			costs = append(costs, r.spent(func() { r.grow("web", 50) }))
			r.requireHealthy(50)
			r.stop()
			for _, s := range r.members("web") {
				r.cloud.RemoveServer(s.ID)
			}
		}
		requireFigure(t, float64(costs[1]-costs[0]), 3, "more requests for an order of 50 with addresses")
	})
}

func TestAddressesCostAnIdleHourAtMostFifteenRequests(t *testing.T) {
	for name, tc := range map[string]struct {
		db        string
		addresses int
		found     time.Duration
	}{
		"one selector":           {"role=egress", 50, 5 * time.Minute},
		"two of the same label":  {"role=mail", 5, 5 * time.Minute},
		"two of different kinds": {"role notin (egress)", 5, 10 * time.Minute},
		"three pages":            {"role=egress", 120, 15 * time.Minute},
	} {
		simulateCase(t, name, func(t *testing.T, r *rig) {
			r.addAddresses(tc.addresses-1, "fsn1")
			r.configure(withEgress + `, "db": {"primaryIPs": "` + tc.db + `"}`)
			r.start("0:9:cx23:fsn1:web", "0:9:cx23:fsn1:db")
			r.addAddresses(1, "fsn1")
			spent := r.spent(func() {
				r.scan(tc.found)
				require.Equal(t, tc.addresses, r.freeAddresses("web"))
				require.Equal(t, tc.db == "role=egress", r.freeAddresses("db") > 0)
				r.scan(time.Hour - tc.found)
			}, routeAddresses)
			requireFigure(t, float64(spent), 15, "requests for addresses in an idle hour")
		})
	}
}

func TestReloadGivesAPoolAddressesAndItsMembersHaveDrifted(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		all, file := r.addAddresses(1, "fsn1"), mountConfig(t, r, `"web": {"publicIPv6": false}`)
		r.addMembers("web", 2)
		r.start("0:9:cx23:fsn1:web")
		r.scan(time.Hour)
		require.Zero(t, r.cloud.Requests(routeAddresses))
		require.Zero(t, r.metric("drifted_servers", "addresses"))

		file.swap(clusterConfig(`"web": {"publicIPv6": false, "primaryIPs": "role=egress"}`))
		r.scan(time.Minute)
		r.grow("web", 1)
		r.scan(10 * time.Minute)
		require.Equal(t, []int64{0, 0, all[0]}, r.addressesOf("web"))
		require.InDelta(t, 2, r.metric("drifted_servers", "addresses"), 0)
	})
}
