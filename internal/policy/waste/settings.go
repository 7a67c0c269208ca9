package waste

import (
	"slices"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy"
)

// These are how many servers of its own type a pool must have in use before larger ones
// reliably cost less. The second is for a pool with compact and no min.
const sizesPayFrom, sizesPayWithCompactFrom = 16, 4

// packingLoss is the share of a full Node that may be left over because no pod fits it.
const packingLoss = 0.2

// Settings are those that a pool lacks, and that would lower its bill as it runs now.
type Settings struct {
	// Sizes are server types, the smallest first.
	Sizes                 []string
	Compact, KeepPaidHour bool
}

// Suiting goes by this moment alone, so it misses a pool that is idle just now.
func Suiting(w policy.World, pool fleet.Pool, members []policy.Member) Settings {
	if len(pool.Choices()) == 0 || len(members) <= pool.Bounds.Min {
		return Settings{} // No setting takes a pool below its min.
	}
	var settings Settings
	if len(pool.Sizes) == 0 {
		settings.Sizes = largerTypes(w, pool)
	}
	settings.Compact = !pool.ScaleDown.Compact && isThinnedOut(w, pool, members)
	settings.KeepPaidHour = !pool.ScaleDown.KeepPaidHour && runsShortJobs(members, w.Now)
	return settings
}

// largerTypes returns, for a pool that is large enough, the types of its own line whose cores cost less.
func largerTypes(w policy.World, pool fleet.Pool) (names []string) {
	own, servers := pool.Groups[0].Spec, sizesPayFrom
	if pool.ScaleDown.Compact && pool.Bounds.Min == 0 {
		servers = sizesPayWithCompactFrom
	}
	if own.Type == nil || w.CoresInUse(pool) < servers*own.Cores() {
		return nil
	}
	perCore := func(t *hcloud.ServerType) (float64, error) {
		price, err := w.Config.Price(config.Offer{ServerType: t.Name, Location: own.Location}, pool.PublicIPv4)
		return price.Hourly / float64(t.Cores), err
	}
	ownPrice, _ := perCore(own.Type) // Without it, nothing is cheaper.
	byCores := func(a, b *hcloud.ServerType) int { return a.Cores - b.Cores }
	for _, t := range slices.SortedFunc(slices.Values(w.Config.Types), byCores) {
		isLarger := lineOf(t.Name) == lineOf(own.ServerType) && t.Cores > own.Cores()
		if price, err := perCore(t); isLarger && err == nil && price < ownPrice {
			names = append(names, t.Name)
		}
	}
	return names
}

// lineOf leaves out the digit for the size: cx33 and cx53 are of one line, and cx32 of an older one.
func lineOf(serverType string) string {
	return strings.TrimRight(serverType, "0123456789") + serverType[max(len(serverType)-1, 0):]
}

// isThinnedOut reports whether the Nodes that the autoscaler finds too busy to remove have a whole
// Node to spare between them, and most of their pods could be marked. Room that no pod fits is not spare.
func isThinnedOut(w policy.World, pool fleet.Pool, members []policy.Member) bool {
	threshold := w.Timings.Defaults.With(pool.Pool).ScaleDownUtilizationThreshold
	var busy []*kubeview.Node
	spare := 0.0
	for _, m := range members {
		if m.Seen != nil && m.Seen.RequestedShare() >= threshold {
			busy = append(busy, m.Seen)
			if m.Seen.HasRoomForAReplica() {
				spare += 1 - m.Seen.RequestedShare()
			}
		}
	}
	isThin := spare >= max(1, packingLoss*float64(len(busy)))
	return isThin && mostPods(busy, func(pod *kubeview.Pod) bool { return pod.Marking().TakesMark() })
}

// runsShortJobs reports whether most servers are in their first hour, and most of their pods run to an end.
func runsShortJobs(members []policy.Member, now time.Time) bool {
	var young []*kubeview.Node
	for _, m := range members {
		if m.Seen != nil && now.Sub(m.Server.Created) < time.Hour {
			young = append(young, m.Seen)
		}
	}
	return 2*len(young) > len(members) && mostPods(young, func(pod *kubeview.Pod) bool { return !pod.IsService() })
}

func mostPods(nodes []*kubeview.Node, match func(*kubeview.Pod) bool) bool {
	matching, all := 0, 0
	for _, node := range nodes {
		for _, pod := range node.Pods {
			if !pod.Movable() {
				continue
			}
			if all++; match(pod) {
				matching++
			}
		}
	}
	return 2*matching > all
}
