package integration_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

var addressLocations = []string{"fsn1", "nbg1"}

// drawAddresses gives the project some, and returns their selector. Some sequences have none.
func (w *world) drawAddresses(t *rapid.T) (selector string) {
	n := rapid.SampledFrom([]int{0, 4, 24}).Draw(t, "addresses in each location")
	if n == 0 {
		return ""
	}
	for _, location := range addressLocations {
		w.addAddresses(n, location)
	}
	w.mayFallBack = true
	return "role=egress"
}

// changeAddresses is their owner at work, or a fault in their list.
func (w *world) changeAddresses(t *rapid.T) {
	what, free := rapid.SampledFrom([]string{"take", "delete", "add", "fault"}).Draw(t, "what"), w.unassigned("fsn1")
	switch {
	case what == "fault":
		w.cloud.Inject(simulator.Fault{
			Route: routeAddresses, Status: 503, Times: rapid.SampledFrom([]int{1, 5, 0}).Draw(t, "times"),
		})
	case what == "add" || len(free) == 0:
		w.addAddresses(1, "fsn1")
	case what == "take": // The first is the one that an order goes for.
		w.cloud.UpdatePrimaryIP(free[0].ID, func(ip *simulator.PrimaryIP) {
			ip.Assignee, ip.AssigneeType = 1, "load_balancer"
		})
	default:
		w.cloud.RemovePrimaryIP(free[0].ID)
	}
}

func (w *world) unassigned(location string) []simulator.PrimaryIP {
	return slices.DeleteFunc(w.cloud.PrimaryIPs(), func(ip simulator.PrimaryIP) bool {
		return ip.Assignee != 0 || ip.Location != location
	})
}

// claim is an order that the provider cannot know to have ended: its create is under
// way, or got an unclear answer and no list of servers has come since.
type claim struct {
	name     string
	answered bool
}

// addressClaims are one process's, by the address's id.
type addressClaims struct {
	mu        sync.Mutex
	byAddress map[int64]claim
	conflicts []string
}

func (c *addressClaims) change(edit func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	edit()
}

func (c *addressClaims) forget() { c.change(func() { c.byAddress = map[int64]claim{} }) }

func (r *replica) watchAddresses() {
	next, c := r.transport, &r.claims
	r.transport = roundTripper(func(req *http.Request) (*http.Response, error) {
		if req.Method == http.MethodGet && req.URL.Path == "/v1/servers" {
			resp, err := next.RoundTrip(req)
			if err == nil && resp.StatusCode == http.StatusOK {
				c.change(func() { maps.DeleteFunc(c.byAddress, func(_ int64, c claim) bool { return c.answered }) })
			}
			return resp, err
		}
		if !isCreate(req) {
			return next.RoundTrip(req)
		}
		name, id, err := addressAskedFor(req)
		if err != nil {
			return nil, err
		}
		c.change(func() {
			if other, claimed := c.byAddress[id]; claimed && id != 0 && other.name != name && !r.everHad(other.name) {
				c.conflicts = append(c.conflicts, fmt.Sprintf("%s and %s ask for %d", other.name, name, id))
			}
			c.byAddress[id] = claim{name: name}
		})
		resp, err := next.RoundTrip(req)
		c.change(func() {
			c.byAddress[id] = claim{name: name, answered: true}
			if err == nil && resp.StatusCode < http.StatusInternalServerError {
				delete(c.byAddress, id)
			}
		})
		return resp, err
	})
}

func addressAskedFor(create *http.Request) (name string, id int64, err error) {
	body, err := io.ReadAll(create.Body)
	if err != nil {
		return "", 0, err
	}
	create.Body = io.NopCloser(bytes.NewReader(body))
	var server struct {
		Name      string
		PublicNet struct{ IPv4 int64 } `json:"public_net"`
	}
	err = json.Unmarshal(body, &server)
	return server.Name, server.PublicNet.IPv4, err
}

// everHad reports whether an order has got its server, which a list may have shown before the answer came.
func (r *replica) everHad(name string) bool {
	return slices.ContainsFunc(slices.Concat(r.cloud.Servers(), r.cloud.Deleted()),
		func(s simulator.Server) bool { return s.Name == name })
}

// checkAddresses holds that no address is asked for by two live orders, and that no server gets another.
func (w *world) checkAddresses() {
	if w.file.primaryIPs == "" {
		return
	}
	var conflicts []string
	w.claims.change(func() { conflicts = w.claims.conflicts })
	require.Empty(w.t, conflicts)
	for _, s := range w.ours() {
		require.NotZero(w.t, s.PrimaryIP, "%s has got an address of its own", s.Name)
	}
}

// checkHeldAddresses holds that none is held by an order that has ended.
// It runs before a loop, which removes failed orders.
func (w *world) checkHeldAddresses() {
	if w.file.primaryIPs == "" {
		return
	}
	held, live := map[string]int{}, 0
	for _, pool := range w.statusWithoutText().Pools {
		for _, c := range pool.Choices {
			for state, n := range c.States {
				if state != instance.StateFailed {
					live += n
				}
			}
		}
		live -= len(pool.Servers)
		if pool.PrimaryIPs != nil {
			for _, at := range pool.PrimaryIPs.Locations {
				held[at.Location] = at.Ordered
			}
		}
	}
	require.LessOrEqual(w.t, held["fsn1"]+held["nbg1"], live, "more addresses are held than orders are live")
}

// checkAddressesAtRest requires that the provider counts on every address that is free.
// It leaves enough for each group to grow.
func (w *world) checkAddressesAtRest() {
	if w.file.primaryIPs == "" {
		return
	}
	for _, location := range addressLocations {
		w.addAddresses(max(0, 8-len(w.unassigned(location))), location)
	}
	w.await(20*time.Minute, func() string {
		return differs("the free addresses",
			len(w.unassigned("fsn1"))+len(w.unassigned("nbg1")), w.freeAddresses("web"))
	})
}
