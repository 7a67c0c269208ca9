package address

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
)

func TestAddressesAreJudgedByTheirServers(t *testing.T) {
	pool := &config.Pool{PrimaryIPs: config.PrimaryIPs{Ref: config.Ref{Value: "role=egress"}}}
	listing := Listing{At: now}
	for id := range int64(3) {
		listing.Addresses = append(listing.Addresses, Address{ID: id + 1, Location: "fsn1"})
	}
	for name, tc := range map[string]struct {
		// servers are the addresses of one server after the other, negated for one that failed.
		servers  []int64
		next     int64
		suspects int
		// excused is whether address 1 may explain a failure on it.
		excused bool
	}{
		"untried":                      {nil, 1, 0, true},
		"one that worked goes first":   {[]int64{3}, 3, 0, true},
		"one failure moves on":         {[]int64{-1}, 2, 0, true},
		"the least recent failure":     {[]int64{-2, -1, -3}, 2, 0, false},
		"it keeps failing":             {[]int64{-1, -1}, 2, 1, true},
		"it has recovered":             {[]int64{-1, -1, 1}, 1, 0, false},
		"it used to work":              {[]int64{1, -1, -1}, 2, 1, true},
		"all fail, as with a bad key":  {[]int64{-1, -2, -3, -1, -2, -3}, 1, 0, false},
		"two fail while a third works": {[]int64{-1, -2, 3, -1, -2}, 3, 2, false},
	} {
		h, at := History{}, ago(24*time.Hour)
		for _, id := range tc.servers {
			at = at.Add(time.Hour)
			if id > 0 {
				h.Worked(instance.Server{PrimaryIP: id, Created: at})
				continue
			}
			for range 2 { // Each loop sees it.
				h.Failed(instance.Server{PrimaryIP: -id, Created: at}, at.Add(15*time.Minute))
			}
		}
		require.Equal(t, tc.next, Book(Request{Location: "fsn1", History: h}, listing, nil, now).Address, name)
		suspects, _ := h.Suspects(listing)
		require.Len(t, suspects, tc.suspects, name)
		require.Equal(t, tc.excused, h.MayExplain(pool, instance.Server{PrimaryIP: 1}), name)
	}
}
