package hetzner

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
)

// PricingModel prices nodes and pods, net, in the account's currency.
type PricingModel struct {
	manager *manager
}

// NodePrice returns the bill for a node, real or template, with its public IPv4 address.
func (p *PricingModel) NodePrice(_ context.Context, node *corev1.Node, start, end time.Time) (float64, error) {
	m := p.manager
	m.mu.Lock()
	defer m.mu.Unlock()
	offer := config.Offer{ServerType: node.Labels[corev1.LabelInstanceTypeStable], Location: node.Labels[corev1.LabelTopologyRegion]}
	publicIPv4 := true
	if in := m.table.find(node.Spec.ProviderID); in != nil && in.server.exists() {
		offer, publicIPv4 = in.server.offer, in.server.publicIPv4
	} else if pool := m.poolByName[node.Labels[config.PoolLabel]]; pool != nil {
		publicIPv4 = pool.groups[0].spec.Pool.PublicIPv4
	}
	price, err := m.plan.Price(offer, publicIPv4)
	if err != nil {
		return 0, fmt.Errorf("price node %q: %w", node.Name, err)
	}
	return price.For(end.Sub(start)), nil
}

// PodPrice returns what a pod's requests would cost on the cheapest cores and
// memory that Hetzner sells. It is positive, as the price expander divides by it.
func (p *PricingModel) PodPrice(_ context.Context, pod *corev1.Pod, start, end time.Time) (float64, error) {
	const leastCores = 0.001
	m := p.manager
	m.mu.Lock()
	defer m.mu.Unlock()
	rates := m.plan.LowestRates
	if rates == nil {
		return 0, errors.New("the API has no price for any server type")
	}
	var cores, gib float64
	for _, container := range pod.Spec.Containers {
		cores += container.Resources.Requests.Cpu().AsApproximateFloat64()
		gib += container.Resources.Requests.Memory().AsApproximateFloat64() / (1 << 30)
	}
	return (max(cores, leastCores)*rates.Core + gib*rates.GiB) * max(math.Ceil(end.Sub(start).Hours()), 1), nil
}

// monthlyCost returns what a pool's instances cost, or will, counting those
// that have come as far as the given phase. It needs prices.
func (m *manager) monthlyCost(p *pool, from phase) (cost float64) {
	for _, g := range p.groups {
		// A group without a price cannot order under a ceiling, so zero hides nothing from it.
		ordered, _ := m.plan.PriceOf(g.spec)
		for in := range g.members.rows {
			switch s := in.server; {
			case in.phase < from || in.phase == failed || in.phase == deleting:
			case s.monthlyPrice == 0:
				cost += ordered.Monthly
			case s.publicIPv4:
				cost += s.monthlyPrice + m.plan.Prices.IPv4(s.offer.Location).Monthly
			default:
				cost += s.monthlyPrice
			}
		}
	}
	return cost
}

// affordable returns how many of count servers fit under maxMonthlyCost beside
// the instances from the given phase on, and why the rest do not.
func (m *manager) affordable(g *NodeGroup, count int, from phase) (int, error) {
	const roundingSlack = 1e-6
	ceiling := m.plan.MaxMonthlyCost
	if ceiling == 0 {
		return count, nil
	}
	price, err := m.plan.PriceOf(g.spec)
	if err != nil {
		return 0, causedError{causeCost, fmt.Errorf("maxMonthlyCost cannot be checked, so nothing is ordered: %w", err)}
	}
	var cost float64
	for _, p := range m.pools {
		cost += m.monthlyCost(p, from)
	}
	fit := math.Floor((ceiling - cost + roundingSlack) / price.Monthly)
	if fit >= float64(count) {
		return count, nil
	}
	n := int(max(fit, 0))
	return n, causedError{causeCost, fmt.Errorf("%d of %d servers at %.2f a month would pass maxMonthlyCost: the pools cost %.2f of %.2f %s; raise it to let them grow",
		count-n, count, price.Monthly, cost, ceiling, m.plan.Prices.Currency)}
}
