package integration_test

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
	"github.com/hetznerautoscaler/hetzner-autoscaler/test/harness/kube"
	"github.com/hetznerautoscaler/hetzner-autoscaler/test/harness/standin"
)

const (
	creationTimeout = 5 * time.Minute
	// lowCeiling allows about half of the pools' servers, and highCeiling all.
	lowCeiling, highCeiling = 45.0, 1000.0
	bothFallbacks           = `{"serverType": "cax11"}, {"location": "nbg1"}`
)

var (
	limits       = map[string]struct{ min, max int }{"web": {2, 14}, "db": {0, 3}}
	monthlyPrice = map[string]float64{"cx23": 5.99, "cax11": 6.49, "cx33": 8.99, "cx43": 16.49}
)

// world is a project, two replicas, an autoscaler that calls one of them, and
// what an observer of them all can know.
type world struct {
	*replica // the leader
	other    *replica
	audit    *audit
	failure  *logBuffer
	term

	configFile string
	file       fileContent
	// choicesChanged is set once a reload may have changed which fallbacks there are.
	choicesChanged bool
	// dbWasRemoved is set once a replica may have started without that pool, and so not counted its servers.
	dbWasRemoved  bool
	stopNeighbour func()

	// foreign are the servers that must stay as they are. One may become ours by being claimed.
	foreign   map[int64]simulator.Server
	claimable int64
	claimed   bool
	// leftBehind is another cluster's, and has a Node here.
	leftBehind int64
	// released is when a person took a server out of its pool.
	released map[int64]time.Time
	// mayGo is when a server was last dead, or its replacement had a Ready Node. Its keys are ids as in the label.
	mayGo map[string]time.Time
	// boughtFor has the label of each replacement, also after it has lost that.
	boughtFor map[int64]string
	lingering map[int64]bool
	// keptUnder is the ceiling, for each server, when its pool last kept both sides of a replacement.
	keptUnder map[int64]float64
	// offered are the servers that the last loop found in the retiring group.
	offered map[int64]bool
	// asked are the servers that the autoscaler asked to delete.
	asked   map[int64]bool
	hadNode map[int64]bool
	// owed is how many servers were ordered and neither cancelled nor reported as failed.
	// Moves that blur the account clear exact.
	owed  int
	exact bool
	// surge is the highest maxSurge that the pool web has had.
	surge int
	// mayFallBack is whether the first choice was ever made to fail.
	mayFallBack bool
	// closedUntil is how long each group that filled half an order stays closed.
	closedUntil map[string]time.Time

	// serversJoin is false in a cluster that no server reaches, and dead holds the kubelets that do not work.
	serversJoin bool
	dead        map[int64]kube.Health
	switchedOff map[int64]bool
	hasPods     bool
	// personsCosts are the pods whose deletion cost a person has set.
	personsCosts []string
	holder       holder
}

// term is the time for which the autoscaler has been calling one provider.
type term struct {
	began, lastScan time.Time
	// steadySince is from when it has scanned on time.
	steadySince time.Time
	// ranOut holds the groups whose last order met a shortage, and caused a backoff.
	ranOut map[string]bool

	// viewCut is since when the provider cannot reach the cluster, or zero.
	viewCut, viewRestored time.Time

	// Deletions run beside the loop, and end with the term.
	alive      context.Context
	exit       context.CancelFunc
	scaleDowns sync.WaitGroup
}

// fileContent is the last good content of the config file.
type fileContent struct {
	ceiling           float64
	fallbacks, subnet string
	// serverType, userData and surge are the pool web's. With a surge, it replaces servers for every reason.
	serverType, userData string
	surge                int
	// poolCeiling gives the pool db one of its own, and withoutDB removes that pool.
	poolCeiling, withoutDB bool
	// compact is set for the pool web.
	compact bool
	// sizes are those of the pool db.
	sizes string
	// primaryIPs is the selector that both pools share, if any.
	primaryIPs string
}

func (c fileContent) String() string {
	replace := ""
	if c.surge > 0 {
		replace = fmt.Sprintf(`"replace": {"when": `+
			`["fallback", "image", "cloudInit", "serverType", "unhealthy"], "maxSurge": %d}`, c.surge)
	}
	entries := fmt.Sprintf(`"web": {"serverType": %q, "location": "fsn1", "min": `+
		`2, "max": 14, "cloudInit": %q, "fallbacks": [%s], "primaryIPs": %q, %s}`,
		cmp.Or(c.serverType, "cx23"), c.userData, c.fallbacks, c.primaryIPs, replace)
	if c.compact {
		entries = strings.Replace(entries, "{", `{"scaleDown": {"compact": true}, `, 1)
	}
	if !c.withoutDB {
		entries += fmt.Sprintf(`, "db": {"serverType": "cx33", "location": "fsn1", "max": `+
			`3, "sizes": [%s], "placementGroup": "spread", "maxMonthlyCost": %g, "primaryIPs": %q}`,
			c.sizes, dbCeiling(c.poolCeiling), c.primaryIPs)
	}
	return clusterConfig(entries, fmt.Sprintf(`"maxMonthlyCost": %g, "defaultSubnetIPRange": %q`, c.ceiling, c.subnet))
}

func dbCeiling(low bool) float64 {
	if low {
		return 20
	}
	return highCeiling
}

// reporter keeps a failure's text, which rapid loses when a second run goes differently.
type reporter struct {
	*rapid.T
	failure *logBuffer
}

func (r reporter) Errorf(format string, args ...any) {
	fmt.Fprintf(r.failure, format+"\n", args...)
	r.T.Errorf(format, args...)
}

func newWorld(t *rapid.T, configFile string, verbosity int) *world {
	failure := &logBuffer{}
	r := newRig(reporter{t, failure}, simulator.Options{BootTime: bootTime, Latency: latency})
	r.env["HCLOUD_CLUSTER_CONFIG"], r.env["HCLOUD_CLUSTER_CONFIG_FILE"] = "", configFile
	r.env["HCLOUD_NETWORK"], r.env["HCLOUD_SERVER_CREATION_TIMEOUT"] = "k8s", creationTimeout.String()
	w := &world{
		audit:   &audit{creates: map[string]create{}, lastDelete: map[int64]time.Time{}},
		failure: failure, configFile: configFile, exact: true,
		foreign: map[int64]simulator.Server{}, released: map[int64]time.Time{}, asked: map[int64]bool{},
		mayGo:       map[string]time.Time{},
		closedUntil: map[string]time.Time{}, dead: map[int64]kube.Health{}, switchedOff: map[int64]bool{},
		boughtFor: map[int64]string{}, lingering: map[int64]bool{}, keptUnder: map[int64]float64{},
		hadNode: map[int64]bool{},
	}
	w.replica, w.other = &replica{rig: r}, &replica{rig: r.replica()}
	for _, each := range w.replicas() {
		each.logAt(verbosity)
		each.observer = w
	}
	w.kube().SetHealth(w.health)
	w.kube().Deploy(service)
	w.kube().Deploy(database)
	w.alive, w.exit = context.WithCancel(context.Background())
	return w
}

func (w *world) replicas() []*replica { return []*replica{w.replica, w.other} }

// begin draws the setting and starts the first leader.
func (w *world) begin(t *rapid.T) {
	w.cloud.SetBootTime(rapid.SampledFrom([]time.Duration{time.Second, bootTime, 140 * time.Second}).Draw(t, "boot"))
	w.serversJoin = rapid.IntRange(0, 3).Draw(t, "nodes") < 3
	createTime := rapid.SampledFrom([]time.Duration{0, 8 * time.Second}).Draw(t, "time to create")
	flags := standin.StockFlags
	flags.InitialBackoff = rapid.SampledFrom([]time.Duration{time.Minute, 30 * time.Minute}).Draw(t, "backoff")
	flags.ScaleDownEnabled = rapid.IntRange(0, 3).Draw(t, "drains") < 3
	flags.ScaleDownDelayAfterAdd = rapid.SampledFrom([]time.Duration{0, flags.ScaleDownDelayAfterAdd}).Draw(t,
		"delay after add")
	flags.SalvoScaleUp = rapid.Bool().Draw(t, "salvo")
	expander, compiledIn := rapid.Bool().Draw(t, "expander"), rapid.Bool().Draw(t, "compiled in")
	watches := compiledIn || rapid.Bool().Draw(t, "view")
	for _, each := range w.replicas() {
		each.flags, each.compiledIn, each.watches = flags, compiledIn, watches
		each.options.Expander, each.options.Sidecar = expander, !compiledIn
		each.delayCreates(createTime)
		w.audit.watch(each)
		each.watchAddresses()
	}
	w.addForeignServers(rapid.Bool().Draw(t, "cluster name"))
	w.writeConfig(fileContent{
		ceiling:     rapid.SampledFrom([]float64{highCeiling, lowCeiling}).Draw(t, "ceiling"),
		subnet:      rapid.SampledFrom([]string{"", "10.0.1.0/24"}).Draw(t, "subnet"),
		fallbacks:   bothFallbacks,
		poolCeiling: rapid.Bool().Draw(t, "pool ceiling"),
		sizes:       rapid.SampledFrom([]string{``, `"cx43"`}).Draw(t, "sizes"),
		primaryIPs:  w.drawAddresses(t),
	})
	w.rebuild(w.replica)
	w.lead()
	if rapid.IntRange(0, 2).Draw(t, "with marks") == 2 {
		w.toggleCompact(t)
	}
	if rapid.IntRange(0, 2).Draw(t, "in a roll-out") == 2 { // Random moves seldom get so far.
		w.scalePods(t)
		w.run(3 * time.Minute)
		w.outdate(t)
	}
}

func (w *world) end() {
	w.stopAutoscaler()
	w.hangUp()
	if w.stopNeighbour != nil {
		w.stopNeighbour()
	}
	for _, each := range w.replicas() {
		each.stop()
	}
}

func (w *world) report() string {
	return w.failure.String() + "The last leader:\n" + w.logs.String() + "The other replica:\n" + w.other.logs.String()
}

func (w *world) writeConfig(content fileContent) {
	w.file = content
	for _, each := range w.replicas() {
		w.audit.raiseCeiling(each, content.ceiling)
	}
	w.surge = max(w.surge, content.surge)
	w.writeFile(content.String())
}

func (w *world) writeFile(text string) {
	require.NoError(w.t, os.WriteFile(w.configFile+".new", []byte(text), 0o600))
	require.NoError(w.t, os.Rename(w.configFile+".new", w.configFile))
}

// rebuild starts a replica's process anew. If it will not start, someone puts right what stops it.
func (w *world) rebuild(r *replica) {
	r.stopProvider()
	w.audit.reset(r, w.file.ceiling)
	r.claims.forget()
	if r.build(r.nodes...) != nil {
		w.endTroubles()
		w.writeConfig(w.file)
		w.cloud.SetRemaining(100)
		require.NoError(w.t, r.build(r.nodes...))
	}
}

// ours returns the servers that the provider has made, and that are neither deleted nor released.
func (w *world) ours() []simulator.Server {
	return slices.DeleteFunc(w.cloud.Servers(), func(s simulator.Server) bool {
		_, foreign := w.foreign[s.ID]
		_, released := w.released[s.ID]
		return foreign || released || s.Status == simulator.Deleting || s.ID == w.claimable
	})
}

func poolOf(group string) string {
	pool, _, _ := strings.Cut(group, "@")
	return pool
}

// poolSize is the sum of the target sizes of a pool's groups.
func (w *world) poolSize(pool string) (size int) {
	for _, g := range w.NodeGroups() {
		if poolOf(g.ID()) == pool {
			size += g.TargetSize()
		}
	}
	return size
}
