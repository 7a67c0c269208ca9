package status

import (
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy/compact"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy/waste"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/wording"
)

// Use is what a pool costs an hour, net, and how much of that its pods ask for.
type Use struct {
	HourlyCost float64 `json:"hourlyCost"`
	// RequestedHourlyCost and the lists of Nodes are missing without a current view of the cluster.
	RequestedHourlyCost *float64    `json:"requestedHourlyCost,omitempty"`
	Underused           []Underused `json:"underused,omitempty"`
	// NextToEmpty is the list of a pool with scaleDown.compact.
	NextToEmpty []string `json:"nextToEmpty,omitempty"`
	// WouldSave are settings that suit the pool, as they are written in its config.
	WouldSave []string `json:"wouldSave,omitempty"`
}

// Underused is a Node below the utilisation threshold.
type Underused struct {
	Node           string        `json:"node"`
	RequestedShare float64       `json:"requestedShare"`
	KeptBy         policy.KeptBy `json:"keptBy"`
	Detail         string        `json:"detail"`
}

func (p poolFacts) use() Use {
	measured := waste.Of(p.World, p.Pool, p.members, p.holds)
	use := Use{HourlyCost: fourPlaces(measured.Paid), WouldSave: asConfig(waste.Suiting(p.World, p.Pool, p.members))}
	if p.Cluster.Current() {
		use.RequestedHourlyCost = new(fourPlaces(measured.Requested))
	}
	for _, u := range measured.Underused {
		use.Underused = append(use.Underused, Underused{u.Node, fourPlaces(u.Share), u.By, u.Detail})
	}
	for _, entry := range compact.ListOf(p.World, p.Pool) {
		use.NextToEmpty = append(use.NextToEmpty, entry.Node)
	}
	return use
}

// fourPlaces is as exact as Hetzner's hourly prices.
func fourPlaces(amount float64) float64 { return math.Round(amount*1e4) / 1e4 }

func asConfig(s waste.Settings) (keys []string) {
	if len(s.Sizes) > 0 {
		keys = append(keys, "sizes: ["+strings.Join(s.Sizes, ", ")+"]")
	}
	if s.Compact {
		keys = append(keys, "scaleDown.compact: true")
	}
	if s.KeepPaidHour {
		keys = append(keys, "scaleDown.keepPaidHour: true")
	}
	return keys
}

func (u Use) writeUse(w io.Writer, currency string) {
	if u.HourlyCost > 0 {
		requested := ""
		if u.RequestedHourlyCost != nil {
			requested = fmt.Sprintf(", of which pods request %.0f%%", 100**u.RequestedHourlyCost/u.HourlyCost)
		}
		fmt.Fprintf(w, "  An hour: %.4f %s%s\n", u.HourlyCost, currency, requested)
	}
	wording.WriteFirst(w, wording.MostRowsPerPool, "  Underused: ", wording.Each(u.Underused, Underused.text))
	if len(u.NextToEmpty) > 0 {
		fmt.Fprintf(w, "  Next to empty: %s\n", wording.Some(u.NextToEmpty))
	}
	if len(u.WouldSave) > 0 {
		fmt.Fprintf(w, "  This pool would likely cost less with %s\n", strings.Join(u.WouldSave, " and "))
	}
}

func (u Underused) text() string {
	return fmt.Sprintf("%s, at %.0f%%: %s", u.Node, 100*u.RequestedShare, u.Detail)
}

// podCostFindings tells of a provider that cannot set or remove deletion costs.
func (f facts) podCostFindings() []Finding {
	if f.Provider.PodCostError == "" {
		return nil
	}
	return []Finding{newFinding(PodCostsRefused, "",
		"The provider cannot set or remove the deletion costs of scaleDown.compact (%s). Scaling goes on. "+
			"It needs the right to patch pods. The chart grants that while a pool has the key, even as false; "+
			"elsewhere, apply examples/compact.yaml.", wording.OneLine(f.Provider.PodCostError))}
}
