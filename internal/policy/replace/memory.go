package replace

import (
	"slices"
	"time"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/replacement"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy/repair"
)

// Memory is what Review carries from one of the autoscaler's loops to the next. It is never modified.
// After a restart it is rebuilt from the servers and their labels.
type Memory struct {
	at    time.Time
	pools map[string]poolMemory
}

type poolMemory struct {
	// fitsSince says since when an oversized Node's pods have fitted a smaller choice.
	fitsSince map[shrink]time.Time
	// moves are the replacements whose pods have yet to settle.
	moves []move
}

// remember brings the pool's memory up to date. restarted says that there was none.
func (p *poolReview) remember(restarted bool) {
	p.rememberFits(restarted)
	p.rememberMoves(restarted)
	p.rememberRepairs()
}

func (p *poolReview) label(m member, label instance.Label) {
	if m.Label(label.Key) != label.Value {
		p.decisions.Labels = append(p.decisions.Labels, replacement.Relabel{Server: m.Key, Label: label})
	}
}

func (p *poolReview) rememberRepairs() {
	if !p.asksFor(config.ReplaceUnhealthy) {
		return
	}
	streak := repair.Streak(p.Backoffs.Repairs)
	for _, m := range p.Members {
		streak, _ = streak.Recall(m)
	}
	for _, m := range p.Members {
		if m.Replacement.Reason == config.ReplaceUnhealthy && m.Replacement.RoleOfOld().IsOffered() {
			streak = streak.Repaired(m, p.Now)
		}
	}
	p.Backoffs.Repairs = replacement.Streak(streak)
	p.decisions.Streaks[p.Name] = p.Backoffs.Repairs
	if streak.Length(nil, p.Now) == 0 {
		return
	}
	// A working server carries the label. If that dies too, the next one does.
	var carrier member
	for _, m := range p.Members {
		if m.Phase != instance.Running || m.Health != policy.Working {
			continue
		}
		if _, recorded := streak.Recall(m); recorded {
			return
		}
		carrier = m
	}
	if carrier.Instance != nil {
		p.label(carrier, streak.Label())
	}
}

// move is a replacement as the pods feel it. The next one starts once they are Ready again, and the interval is over.
type move struct {
	old       instance.Key
	name      string
	workloads []string
	// began is before the first eviction.
	began time.Time
	// unready names a pod that is waited for. settled is when the old server was gone, and none was left.
	unready string
	settled time.Time
}

func (p *poolReview) rememberMoves(restarted bool) {
	moves := slices.Clone(p.memory.moves)
	for _, m := range p.Members {
		isKnown := func(known move) bool { return known.old == m.Key }
		if m.Replacement.Phase == replacement.Retiring && m.Health == policy.Working && m.Seen != nil &&
			!slices.ContainsFunc(moves, isKnown) {
			ready := m.Seen.ReadyWorkloads() // One that fails anyway would be waited for without end.
			moves = append(moves, move{old: m.Key, name: m.Name, workloads: ready, began: m.Replacement.Since})
		}
	}
	if restarted {
		moves = append(moves, p.presumedMoves()...)
	}
	p.memory.moves = nil
	for _, mv := range moves {
		if mv, matters := p.follow(mv); matters {
			p.memory.moves = append(p.memory.moves, mv)
		}
	}
}

func (p *poolReview) follow(mv move) (_ move, matters bool) {
	if old := p.Member(mv.old); old != nil {
		return mv, old.Replacement.Phase == replacement.Retiring
	}
	if mv.settled.IsZero() {
		if pod := p.Cluster.UnreadyPodOf(mv.workloads, mv.began); pod != nil {
			mv.unready = pod.String()
			return mv, true
		}
		mv.unready, mv.settled = "", p.Now
	}
	return mv, p.Now.Before(mv.settled.Add(p.Replace.Interval))
}

// presumedMoves stands in for what a restart has lost. A server that was bought as a replacement has the pods of the
// old one, which may have gone as late as its try allowed.
func (p *poolReview) presumedMoves() (moves []move) {
	for _, m := range p.Members {
		if m.Role != instance.Member || m.Replaces() == 0 || m.Seen == nil {
			continue
		}
		mv := move{
			name: "the server that " + m.Name + " replaced", workloads: m.Seen.Workloads(), began: m.Server.Created,
		}
		if latest := m.Server.Created.Add(p.Timings.ProofTime + p.Timings.DrainTime); latest.Before(p.Now) {
			mv.settled = latest
		}
		moves = append(moves, mv)
	}
	return moves
}

// whyNotYet paces the replacements of working nodes.
func (memory poolMemory) whyNotYet(m member, interval time.Duration, now time.Time) cause {
	for _, mv := range memory.moves {
		switch ends := mv.settled.Add(interval); {
		case m.Health.IsBroken():
		case mv.unready != "":
			return replacement.Causef(replacement.Turn, "pod %s is not Ready since the pods of %s were moved",
				mv.unready, mv.name)
		case now.Before(ends):
			return replacement.Causef(replacement.Turn, "replace.interval after %s ends at %s",
				mv.name, policy.FormatTime(ends))
		}
	}
	return cause{}
}
