package resolve

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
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
	bySelector map[string]address.Listing
	// lists holds the items of each selector that is a list, and unmatched those that its last listing lacked.
	lists, unmatched map[string][]string
	// requests is what the last listing for all pools took.
	requests int
}

func newAddresses(api *hetznerapi.Client) *Addresses {
	return &Addresses{
		api: api, turn: make(chan struct{}, 1), bySelector: map[string]address.Listing{},
		lists: map[string][]string{}, unmatched: map[string][]string{},
	}
}

// Of returns a pool's latest listing. It sends no request.
func (a *Addresses) Of(pool *config.Pool) address.Listing { return a.of(pool.PrimaryIPs.Value) }

func (a *Addresses) of(selector string) address.Listing {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.bySelector[selector]
}

// Remember adds a use to the listings that have its address.
func (a *Addresses) Remember(id int64, use address.Use) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for selector, listing := range a.bySelector {
		if listing.Has(id) {
			a.bySelector[selector] = listing.Remembering(id, use)
		}
	}
}

// Relist reads an outdated listing again, unless another caller has done so meanwhile.
func (a *Addresses) Relist(ctx context.Context, outdated address.Listing) error {
	a.turn <- struct{}{} // Whoever has it gives it back when ctx ends.
	defer func() { <-a.turn }()
	if a.of(outdated.Selector).At.After(outdated.At) {
		return nil
	}
	_, err := a.read(ctx, outdated.Selector)
	return err
}

// Refresh reads the addresses of all pools, if one's listing is missing or old.
func (a *Addresses) Refresh(ctx context.Context, pools []*config.Pool) error {
	var selectors, lists []string
	a.mu.Lock()
	for _, pool := range pools {
		switch ips := pool.PrimaryIPs; {
		case ips.Value == "" || slices.Contains(selectors, ips.Value) || slices.Contains(lists, ips.Value):
		case ips.List != nil:
			lists, a.lists[ips.Value] = append(lists, ips.Value), ips.List
		default:
			selectors = append(selectors, ips.Value)
		}
	}
	a.mu.Unlock()
	if !slices.ContainsFunc(slices.Concat(selectors, lists), a.isOld) {
		return nil
	}
	groups, total := groupByFirstLabel(selectors), 0
	if len(lists) > 0 {
		groups = append(groups, lists)
	}
	for _, group := range groups {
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

func (a *Addresses) isOld(selector string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return time.Since(a.bySelector[selector].At) >= addressPeriod*time.Duration(a.requests)
}

// read serves one selector, several that have the same first label, or any lists, with one list of the API.
func (a *Addresses) read(ctx context.Context, selectors ...string) (requests int, err error) {
	query := selectors[0]
	a.mu.Lock()
	if a.lists[query] != nil {
		query = "" // The API filters by one name or address at most.
	} else if len(selectors) > 1 {
		query = unionOf(selectors)
	}
	a.mu.Unlock()
	at := time.Now()
	all, err := a.api.PrimaryIPs(ctx, query)
	if err != nil {
		return 0, fmt.Errorf("list the Primary IPs that match %q: %w", cmp.Or(query, selectors[0]), err)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, selector := range selectors {
		matches, unmatched := match(all, labelsOf(selector).AsSelector(), a.lists[selector])
		if last := a.bySelector[selector]; !at.Before(last.At) {
			last.Selector = selector
			a.bySelector[selector] = last.Updated(matches, at)
			a.unmatched[selector] = unmatched
		}
	}
	return hetznerapi.Pages(len(all)), nil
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
	a.mu.Lock()
	defer a.mu.Unlock()
	switch unmatched := a.unmatched[ips.Value]; {
	case len(unmatched) > 0:
		return "no IPv4 Primary IP has the name, id or address " + config.Listed(unmatched) + "; correct the list"
	case ips.Value != "" && len(a.bySelector[ips.Value].Addresses) == 0:
		return fmt.Sprintf("no IPv4 Primary IP matches the label selector %q; label some, "+
			"or write their names in a list like [a, b]", ips.Value)
	}
	return ""
}

// labelsOf returns the labels of a selector such as a=b,c=d.
// It is empty for any other kind, which only the API evaluates.
func labelsOf(selector string) labels.Set {
	set, err := labels.ConvertSelectorToLabelsMap(selector)
	if err != nil || slices.Contains(slices.Collect(maps.Values(set)), "") {
		return labels.Set{}
	}
	return set
}

func firstLabel(selector string) (key, value string) {
	set := labelsOf(selector)
	if len(set) == 0 {
		return "", ""
	}
	key = slices.Min(slices.Collect(maps.Keys(set)))
	return key, set[key]
}

func groupByFirstLabel(selectors []string) (groups [][]string) {
	index := map[string]int{}
	for _, selector := range selectors {
		key, _ := firstLabel(selector)
		if i, found := index[key]; found && key != "" {
			groups[i] = append(groups[i], selector)
			continue
		}
		index[key] = len(groups)
		groups = append(groups, []string{selector})
	}
	return groups
}

func unionOf(selectors []string) string {
	key, values := "", make([]string, len(selectors))
	for i, selector := range selectors {
		key, values[i] = firstLabel(selector)
	}
	slices.Sort(values)
	return fmt.Sprintf("%s in (%s)", key, strings.Join(slices.Compact(values), ","))
}
