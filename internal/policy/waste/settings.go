package waste

import (
	"slices"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/samber/lo"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy"
)

// These are how many servers of its own type a pool must have in use before larger ones
// reliably cost less. The second is for a pool with compact and no min.
const sizesPayFrom, sizesPayWithCompactFrom = 16, 4

// packingLoss is the share of a full Node that may be left over because no pod fits it.
const packingLoss = 0.2

// WouldSave returns the settings that a pool lacks, and that would lower its bill, as they are written in its config.
// It goes by this moment alone, so it misses a pool that is idle just now.
func WouldSave(pool *policy.Pool) (settings []string) {
	if len(pool.Choices()) == 0 || len(pool.Members) <= pool.Bounds.Min {
		return nil // No setting takes a pool below its min.
	}
	if sizes := largerTypes(pool); len(sizes) > 0 {
		settings = append(settings, "sizes: ["+strings.Join(sizes, ", ")+"]")
	}
	if !pool.ScaleDown.Compact && isThinnedOut(pool) {
		settings = append(settings, "scaleDown.compact: true")
	}
	if !pool.ScaleDown.KeepPaidHour && runsShortJobs(pool) {
		settings = append(settings, "scaleDown.keepPaidHour: true")
	}
	return settings
}

// largerTypes returns, for a large enough pool without sizes, the types of its own line whose cores cost less.
func largerTypes(pool *policy.Pool) (names []string) {
	own, servers := pool.Groups[0].Spec, sizesPayFrom
	if pool.ScaleDown.Compact && pool.Bounds.Min == 0 {
		servers = sizesPayWithCompactFrom
	}
	if len(pool.Sizes) > 0 || own.Type == nil || pool.CoresInUse(pool.Pool) < servers*own.Cores() {
		return nil
	}
	perCore := func(t *hcloud.ServerType) (float64, error) {
		price, err := pool.Config.Price(config.Offer{ServerType: t.Name, Location: own.Location}, pool.PublicIPv4)
		return price.Hourly / float64(t.Cores), err
	}
	ownPrice, _ := perCore(own.Type) // Without it, nothing is cheaper.
	byCores := func(a, b *hcloud.ServerType) int { return a.Cores - b.Cores }
	for _, t := range slices.SortedFunc(slices.Values(pool.Config.Types), byCores) {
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
func isThinnedOut(pool *policy.Pool) bool {
	threshold := pool.Options().ScaleDownUtilizationThreshold
	var busy []*kubeview.Node
	spare := 0.0
	for _, m := range pool.Members {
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
func runsShortJobs(pool *policy.Pool) bool {
	young := lo.FilterMap(pool.Members, func(m policy.Member, _ int) (*kubeview.Node, bool) {
		return m.Seen, m.Seen != nil && pool.Now.Sub(m.Server.Created) < time.Hour
	})
	return 2*len(young) > len(pool.Members) && mostPods(young, func(pod *kubeview.Pod) bool { return !pod.IsService() })
}

func mostPods(nodes []*kubeview.Node, match func(*kubeview.Pod) bool) bool {
	pods := lo.FlatMap(nodes, func(node *kubeview.Node, _ int) []*kubeview.Pod { return node.Pods })
	movable := lo.Filter(pods, func(pod *kubeview.Pod, _ int) bool { return pod.Movable() })
	return 2*lo.CountBy(movable, match) > len(movable)
}
