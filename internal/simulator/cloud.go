// Package simulator is a stateful stand-in for the Hetzner Cloud API: actions
// take time, lists are paged, input is validated, and stock, quota and the rate
// limit run out. Where the real API's behaviour is unconfirmed, it picks the
// harsher reading.
//
// A Cloud is an http.Handler, and an http.RoundTripper for tests on virtual
// time. It runs no goroutine: each call first plays out what has fallen due.
package simulator

import (
	"cmp"
	"net/http"
	"sync"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
	"github.com/samber/lo"
	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/labels"
)

// The limits of the real API.
const (
	defaultRateLimit   = 3600
	placementGroupSize = 10
	networkSize        = 100
	firewallsPerServer = 5
	maxUserData        = 32 << 10
)

// Options configures a Cloud.
type Options struct {
	// BootTime is how long a server takes from its creation to running.
	BootTime time.Duration
	// Latency delays every answer.
	Latency time.Duration
	// RateLimit is the hourly request limit. The default is Hetzner's.
	RateLimit int
}

// Cloud is one project. It starts with Hetzner's locations and its common types
// and system images, and accepts any token.
type Cloud struct {
	mu              sync.Mutex
	opts            Options
	routes, control *http.ServeMux

	locations       []schema.Location
	types           []schema.ServerType
	prices          schema.Pricing // Only the types hold their prices.
	images          []schema.Image
	firewalls       []schema.Firewall
	networks        []schema.Network
	sshKeys         []schema.SSHKey
	placementGroups []schema.PlacementGroup

	firewallSelectors map[int64][]labels.Selector
	firewallActions   []*action
	firewallTime      time.Duration // zero for as long as an attach takes

	primaryIPs     []*PrimaryIP // by id
	addressesAdded int

	servers []*Server // by id
	deleted []Server
	billed  float64 // for the servers that are gone
	actions map[int64]*action
	running []*action // by end
	lastID  int64

	stock                map[offer]int // unlimited where absent
	lateStockOut         bool
	stockOutLeavesServer bool
	quota, addressQuota  int
	tokens               map[string]Access // any token where nil
	budget               *rate.Limiter
	faults               []*Fault
	actionFaults         []*ActionFault
	requests             map[string]int
}

// New returns a Cloud without servers.
func New(opts Options) *Cloud {
	opts.RateLimit = cmp.Or(opts.RateLimit, defaultRateLimit)
	c := &Cloud{
		opts:      opts,
		locations: builtInLocations,
		types:     serverTypes(),
		prices:    basePrices(),
		images:    systemImages(),
		actions:   map[int64]*action{},
		lastID:    1 << 32, // Real ids have outgrown 32 bits.
		stock:     map[offer]int{},
		requests:  map[string]int{},

		quota: Unlimited, addressQuota: Unlimited, firewallSelectors: map[int64][]labels.Selector{},
	}
	c.routes, c.control = c.newRoutes(), c.newControl()
	c.SetRemaining(opts.RateLimit)
	return c
}

// enter locks the cloud and brings it up to the present. Use: defer c.enter()().
func (c *Cloud) enter() (leave func()) {
	c.mu.Lock()
	c.advance()
	return c.mu.Unlock
}

func (c *Cloud) nextID() int64 {
	c.lastID++
	return c.lastID
}

// SetBootTime changes the boot time of servers created from now on.
func (c *Cloud) SetBootTime(d time.Duration) {
	defer c.enter()()
	c.opts.BootTime = d
}

// Unlimited lifts a limit on stock or quota.
const Unlimited = -1

// SetQuota sets how many servers the project may hold.
func (c *Cloud) SetQuota(servers int) {
	defer c.enter()()
	c.quota = servers
}

// Access is what a token may do.
type Access int

// The kinds of token.
const (
	ReadOnly Access = iota + 1
	ReadWrite
)

// SetTokens makes these the only valid tokens, or any token valid if it is nil.
func (c *Cloud) SetTokens(tokens map[string]Access) {
	defer c.enter()()
	c.tokens = tokens
}

// Requests counts the requests received on the given routes, such as
// "POST /servers" or "GET /servers/{id}", or on all routes if none is given.
func (c *Cloud) Requests(routes ...string) int {
	defer c.enter()()
	if len(routes) == 0 {
		routes = lo.Keys(c.requests)
	}
	return lo.SumBy(routes, func(route string) int { return c.requests[route] })
}
