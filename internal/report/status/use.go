package status

import (
	"fmt"
	"io"
	"strings"

	"github.com/samber/lo"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy/compact"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy/waste"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/wording"
)

// Use is what a pool costs an hour, net, and how much of that its pods ask for.
type Use struct {
	HourlyCost float64 `json:"hourlyCost"`
	// RequestedHourlyCost and the lists of Nodes are missing without a current view of the cluster.
	RequestedHourlyCost *float64          `json:"requestedHourlyCost,omitempty"`
	Underused           []waste.Underused `json:"underused,omitempty"`
	// NextToEmpty is the list of a pool with scaleDown.compact.
	NextToEmpty []string `json:"nextToEmpty,omitempty"`
	// WouldSave are settings that suit the pool, as they are written in its config.
	WouldSave []string `json:"wouldSave,omitempty"`
}

func (p poolFacts) use() Use {
	measured := waste.Of(p.Pool, p.holds)
	use := Use{
		HourlyCost: wording.FourPlaces(measured.Paid), Underused: measured.Underused,
		WouldSave: waste.WouldSave(p.Pool),
	}
	if p.Cluster.Current() {
		use.RequestedHourlyCost = new(wording.FourPlaces(measured.Requested))
	}
	for i, u := range use.Underused {
		use.Underused[i].RequestedShare = wording.FourPlaces(u.RequestedShare)
	}
	use.NextToEmpty = lo.Map(compact.ListOf(p.Pool), func(e compact.Entry, _ int) string { return e.Node })
	return use
}

func (u Use) writeUse(w io.Writer, currency string) {
	if u.HourlyCost > 0 {
		requested := ""
		if u.RequestedHourlyCost != nil {
			requested = fmt.Sprintf(", of which pods request %.0f%%", 100**u.RequestedHourlyCost/u.HourlyCost)
		}
		fmt.Fprintf(w, "  An hour: %.4f %s%s\n", u.HourlyCost, currency, requested)
	}
	underused := lo.Map(u.Underused, func(n waste.Underused, _ int) string {
		return fmt.Sprintf("%s, at %.0f%%: %s", n.Node, 100*n.RequestedShare, n.Detail)
	})
	wording.WriteFirst(w, wording.MostRowsPerPool, "  Underused: ", underused)
	if len(u.NextToEmpty) > 0 {
		fmt.Fprintf(w, "  Next to empty: %s\n", wording.Some(u.NextToEmpty))
	}
	if len(u.WouldSave) > 0 {
		fmt.Fprintf(w, "  This pool would likely cost less with %s\n", strings.Join(u.WouldSave, " and "))
	}
}
