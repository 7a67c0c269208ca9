package policy

import (
	"slices"
	"time"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/resolve"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/capacity"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
)

// everyPauseIsOver is longer than any wait before a first try.
const everyPauseIsOver = 24 * time.Hour

// Outlook is what becomes of a server if all is in stock, and every node can be drained.
type Outlook struct {
	Member
	// Reason is empty if its pool does not want it replaced.
	Reason string
	// Target is the choice that replaces it. Without one, Obstacle says why there is none.
	Target   *resolve.Group
	Obstacle string
}

// Forecast returns the outlook of each pool's servers, by its name. It asks the methods
// that Review asks, and leaves out only the obstacles that pass with time.
func Forecast(w World) map[string][]Outlook {
	members := w.AllMembers()
	outlooks := map[string][]Outlook{}
	for name, all := range members {
		for _, m := range slices.SortedStableFunc(slices.Values(all), mostUrgentFirst) {
			if !m.IsNew() {
				outlooks[name] = append(outlooks[name], Outlook{Member: m})
			}
		}
	}
	later := &review{World: w, builds: w.settledBuilds(members), addresses: w.addressUses()}
	later.Now = w.Now.Add(everyPauseIsOver)

	// What one replacement saves may bring another under a ceiling or the max.
	for progress := true; progress; {
		progress = false
		for _, pool := range w.Pools {
			pool.Ceilings = w.CeilingsAfter(pool, outlooks)
			size := w.sizeAfter(pool, outlooks[pool.Name]...)
			for i, o := range outlooks[pool.Name] {
				if o.Target != nil {
					continue
				}
				o.HealthSince = time.Time{} // A server that is off stays off.
				methods := w.lookAt(pool).methodsFor(o.Member)
				room := pool.Max - roundUp(size)
				next := poolReview{later, pool, members[pool.Name], &spare{members: room, surge: room + pool.Replace.MaxSurge}}.outlookOf(o.Member, methods)
				outlooks[pool.Name][i] = next
				size += w.sizeAfter(pool, next) - w.sizeAfter(pool, o)
				for j := range pool.Ceilings {
					pool.Ceilings[j].Spent += w.CostAfter(next) - w.CostAfter(o)
				}
				progress = progress || next.Target != nil
			}
		}
	}
	return outlooks
}

func (p poolReview) outlookOf(m Member, methods []method) Outlook {
	o := Outlook{Member: m}
	for _, method := range methods {
		o.Reason, o.Obstacle = method.reason, p.whyNever(m, method)
		if o.Obstacle != "" {
			continue
		}
		var t target
		t, o.Obstacle = method.target(p, m)
		if o.Obstacle == "" {
			o.Target = t.spec
			p.reserveAddresses(t)
			p.releaseAddress(m)
			break
		}
	}
	return o
}

// whyNever is the part of whyNotNow and whyNoSlot that does not pass with time.
func (p poolReview) whyNever(m Member, method method) string {
	switch why := protectionOf(m); {
	case why != "":
		return why
	case p.Replace.Paused:
		return pausedWords
	case p.spare.surge <= 0:
		return noSurgeRoomWords
	case method.waits != nil:
		return method.waits(p, m)
	}
	return ""
}

// settledBuilds supposes that what runs works, and keeps the builds that are known to fail.
func (w World) settledBuilds(members map[string][]Member) builds {
	b := builds{parts: map[part]evidence{}, whole: map[instance.Build]bool{}, failed: w.buildsOf(members).failed}
	for _, all := range members {
		for _, m := range all {
			if !m.IsNew() {
				b.note(m.Server.Build(), proven)
			}
		}
	}
	return b
}

// CostAfter returns what a server, or the one that replaces it, costs a month.
func (w World) CostAfter(o Outlook) float64 {
	if o.Target == nil {
		return o.Server.MonthlyCost(w.Config.Prices)
	}
	return w.monthly(o.Target)
}

// sizeAfter returns how much of a pool's max some servers, or those that replace them, take.
func (w World) sizeAfter(pool fleet.Pool, outlooks ...Outlook) (size float64) {
	for _, o := range outlooks {
		offer := o.Server.Offer
		if o.Target != nil {
			offer = o.Target.Offer
		}
		size += w.Config.Weight(pool.Pool, offer.ServerType)
	}
	return size
}

// AboveMaxAfter returns by how much a pool passes its max once the outlooks have come true.
func (w World) AboveMaxAfter(pool fleet.Pool, outlooks []Outlook) int {
	return max(roundUp(w.sizeAfter(pool, outlooks...))-pool.Max, 0)
}

// CeilingsAfter returns the ceilings that a pool is under, with what is spent once the outlooks have come true.
func (w World) CeilingsAfter(pool fleet.Pool, outlooks map[string][]Outlook) capacity.Ceilings {
	ceilings := slices.Clone(pool.Ceilings)
	for i, ceiling := range ceilings {
		ceilings[i].Spent = 0
		for _, each := range w.Pools {
			if ceiling.Pool != "" && ceiling.Pool != each.Name {
				continue
			}
			for _, o := range outlooks[each.Name] {
				ceilings[i].Spent += w.CostAfter(o)
			}
		}
	}
	return ceilings
}
