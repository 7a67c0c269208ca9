package address

import (
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
)

// History is how the servers on each address have fared, by its id. An address
// can be on a blocklist, so that its servers run and never become Ready Nodes.
type History map[int64]Record

// Record is what is known of one address. The zero value is an untried one.
type Record struct {
	// Worked is when the newest server that became a Ready Node was created.
	Worked time.Time
	// Failures counts the servers since then that did not. Since and Failed are when the first and last were noticed.
	Failures      int
	Since, Failed time.Time
	// build is what the last of those was made from.
	build instance.Build
}

// Worked takes in a server that is a Ready Node.
func (h History) Worked(s instance.Server) {
	if r := h[s.PrimaryIP]; s.Created.After(r.Worked) {
		h[s.PrimaryIP] = Record{Worked: s.Created}
	}
}

// Failed takes in a server that never became one.
func (h History) Failed(s instance.Server, now time.Time) {
	r := h[s.PrimaryIP]
	if !s.Created.After(r.Failed) {
		return // It has been counted.
	}
	if r.Failures == 0 {
		r.Since = now
	}
	r.Failures, r.Failed, r.build = r.Failures+1, now, s.Build()
	h[s.PrimaryIP] = r
}

// MayExplain reports whether a server's failure may be due to its address rather than its image or user data:
// the address is not known to work, and the same build has failed on no other.
func (h History) MayExplain(pool *config.Pool, failed instance.Server) bool {
	if r := h[failed.PrimaryIP]; pool.PrimaryIPs.Value == "" || !r.Worked.IsZero() && r.Failures <= 1 {
		return false
	}
	for id, r := range h {
		if id != failed.PrimaryIP && r.Failures > 0 && r.build == failed.Build() {
			return false
		}
	}
	return true
}

// NotFailing returns a listing without the addresses whose last server failed.
func (h History) NotFailing(l Listing) Listing {
	l.Addresses = slices.DeleteFunc(slices.Clone(l.Addresses), func(a Address) bool { return h[a.ID].Failures > 0 })
	return l
}

// Suspects returns the listed addresses that keep failing while others do not.
// explainAll is set if there are some, and no other address is failing.
func (h History) Suspects(l Listing) (suspects []Address, explainAll bool) {
	failing := lo.Filter(l.Addresses, func(a Address, _ int) bool { return h[a.ID].Failures > 0 })
	for _, a := range failing {
		workedSince := func(other Address) bool { return h[other.ID].Worked.After(h[a.ID].Since) }
		if h[a.ID].Failures > 1 && (len(failing) == 1 || slices.ContainsFunc(l.Addresses, workedSince)) {
			suspects = append(suspects, a)
		}
	}
	return suspects, len(suspects) > 0 && len(suspects) == len(failing)
}

// prefers reports whether address a has failed less recently than b. Among equals, one that has worked goes first.
func (h History) prefers(a, b int64) bool {
	if !h[a].Failed.Equal(h[b].Failed) {
		return h[a].Failed.Before(h[b].Failed)
	}
	return !h[a].Worked.IsZero() && h[b].Worked.IsZero()
}
