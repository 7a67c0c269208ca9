package resolve

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/address"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hetznerapi"
)

// addressPeriod finds a new address within five minutes, for 13 requests an hour. Where
// the pools' addresses take several requests, it is that many times as long.
const addressPeriod = 280 * time.Second

// Addresses holds the latest listing of each pool's Primary IPs. It is safe for concurrent use.
type Addresses struct {
	api *hetznerapi.Client
	// turn is held during Relist, so that orders that arrive meanwhile use its result.
	turn chan struct{}

	mu         sync.Mutex
	bySelector map[string]listing
	// requests is what the last listing for all pools took.
	requests int
}

// listing is what a pool's primaryIPs last matched.
type listing struct {
	address.Listing
	wanted config.PrimaryIPs
	// unmatched are the items of a list that name no address.
	unmatched []string
}

func newAddresses(api *hetznerapi.Client) *Addresses {
	return &Addresses{api: api, turn: make(chan struct{}, 1), bySelector: map[string]listing{}}
}

// Of returns a pool's latest listing. It sends no request.
func (a *Addresses) Of(pool *config.Pool) address.Listing { return a.of(pool.PrimaryIPs.Value).Listing }

func (a *Addresses) of(selector string) listing {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.bySelector[selector]
}

// Remember adds a use to the listings that have its address.
func (a *Addresses) Remember(id int64, use address.Use) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for selector, l := range a.bySelector {
		if l.Has(id) {
			a.bySelector[selector] = listing{l.Remembering(id, use), l.wanted, l.unmatched}
		}
	}
}

// Relist reads an outdated listing again, unless another caller has done so meanwhile.
func (a *Addresses) Relist(ctx context.Context, outdated address.Listing) error {
	a.turn <- struct{}{} // Whoever has it gives it back when ctx ends.
	defer func() { <-a.turn }()
	latest := a.of(outdated.Selector)
	if latest.At.After(outdated.At) {
		return nil
	}
	_, err := a.read(ctx, latest.wanted)
	return err
}

// Refresh reads the addresses of all pools, if one's listing is missing or old.
func (a *Addresses) Refresh(ctx context.Context, pools []*config.Pool) error {
	wanted := lo.FilterMap(pools, func(pool *config.Pool, _ int) (config.PrimaryIPs, bool) {
		return pool.PrimaryIPs, pool.PrimaryIPs.Value != ""
	})
	if !slices.ContainsFunc(wanted, a.isOld) {
		return nil
	}
	wanted = lo.UniqBy(wanted, func(ips config.PrimaryIPs) string { return ips.Value })
	total := 0
	for _, group := range lo.PartitionBy(wanted, sharingKey) {
		requests, err := a.read(ctx, group...)
		if err != nil {
			return err
		}
		total += requests
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.requests = total
	return nil
}

func (a *Addresses) isOld(ips config.PrimaryIPs) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return time.Since(a.bySelector[ips.Value].At) >= addressPeriod*time.Duration(a.requests)
}

// read serves selectors or lists that have the same sharingKey, with one list of the API.
func (a *Addresses) read(ctx context.Context, group ...config.PrimaryIPs) (requests int, err error) {
	at := time.Now()
	all, err := a.api.PrimaryIPs(ctx, queryFor(group))
	if err != nil {
		return 0, fmt.Errorf("list the Primary IPs that match %q: %w", group[0].Value, err)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, ips := range group {
		matches, unmatched := match(all, labelsOf(ips.Value).AsSelector(), ips.List)
		if last := a.bySelector[ips.Value]; !at.Before(last.At) {
			last.Selector = ips.Value
			a.bySelector[ips.Value] = listing{last.Updated(matches, at), ips, unmatched}
		}
	}
	return hetznerapi.Pages(len(all)), nil
}

// sharingKey is the same for the addresses that one list can serve: role, for role=egress and role=mail.
func sharingKey(ips config.PrimaryIPs) string {
	if ips.List != nil {
		return "" // The API filters by one name or address at most, so all are read.
	}
	return cmp.Or(lo.Min(lo.Keys(labelsOf(ips.Value))), "only "+ips.Value)
}

func queryFor(group []config.PrimaryIPs) string {
	key := sharingKey(group[0])
	switch {
	case key == "":
		return ""
	case len(group) == 1:
		return group[0].Value
	}
	values := lo.Map(group, func(ips config.PrimaryIPs, _ int) string { return labelsOf(ips.Value)[key] })
	return fmt.Sprintf("%s in (%s)", key, strings.Join(lo.Uniq(values), ","))
}

// match returns the IPv4 addresses that have the labels and are on the list, if there is one,
// and the items of the list that name none.
func match(all []*hcloud.PrimaryIP, wanted labels.Selector, list []string) (matches []address.Address, left []string) {
	left = slices.Clone(list)
	for _, ip := range all {
		names := func(item string) bool {
			return item == ip.Name || item == ip.IP.String() || item == strconv.FormatInt(ip.ID, 10)
		}
		if ip.Type != hcloud.PrimaryIPTypeIPv4 || ip.Location == nil || !wanted.Matches(labels.Set(ip.Labels)) ||
			list != nil && !slices.ContainsFunc(list, names) {
			continue
		}
		left = slices.DeleteFunc(left, names)
		matches = append(matches, address.Address{
			ID: ip.ID, IP: ip.IP.String(), Location: ip.Location.Name,
			Blocked: ip.Blocked, AutoDelete: ip.AutoDelete, Assignee: ip.AssigneeID,
		})
	}
	return matches, left
}

// missing says what a pool's primaryIPs ask for and the project lacks, or returns "".
func (a *Addresses) missing(ips config.PrimaryIPs) string {
	switch latest := a.of(ips.Value); {
	case len(latest.unmatched) > 0:
		return fmt.Sprintf("no IPv4 Primary IP has the name, id or address %s; correct the list",
			config.Listed(latest.unmatched))
	case ips.Value != "" && len(latest.Addresses) == 0:
		return fmt.Sprintf("no IPv4 Primary IP matches the label selector %q; label some, "+
			"or write their names in a list like [a, b]", ips.Value)
	}
	return ""
}

// labelsOf returns the labels of a selector such as a=b,c=d.
// It is empty for any other kind, which only the API evaluates.
func labelsOf(selector string) labels.Set {
	set, err := labels.ConvertSelectorToLabelsMap(selector)
	if err != nil || slices.Contains(lo.Values(set), "") {
		return labels.Set{}
	}
	return set
}
