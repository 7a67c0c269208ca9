package replace

import (
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/resolve"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/replacement"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy"
)

// part is an image or a user data hash. Pools that share one share what is known of it.
type part struct {
	image    int64
	userData string
}

func partsOf(build instance.Build) [2]part {
	return [2]part{{image: build.Image}, {userData: build.UserData}}
}

// evidence is how far the best server of a part has come.
type evidence struct {
	state  proofState
	server string
	// ends is when a server that works will have proved it, or one that is starting must be Ready.
	ends time.Time
}

type proofState int

const (
	untried proofState = iota
	// onItsWay is ordered or starting.
	onItsWay
	// works is a Ready Node.
	works
	// proven has stayed Ready for the proof time.
	proven
)

func (e evidence) isBetterThan(other evidence) bool {
	switch other.state {
	case untried:
		return true
	case onItsWay:
		return e.state == works || e.state == proven
	case works:
		return e.state == proven || e.state == works && e.ends.Before(other.ends)
	default:
		return false
	}
}

// builds is what the servers of all pools show of the images and user data.
type builds struct {
	parts map[part]evidence
	// whole are the builds of proven servers.
	whole map[instance.Build]bool
	// failed are the builds that a pool still buys, and of which a replacement never worked, with those pools.
	failed map[instance.Build][]string
	// waits saves wording the same wait for each of thousands of servers.
	waits map[evidence]cause
}

func (b builds) note(build instance.Build, e evidence) {
	for _, part := range partsOf(build) {
		if e.isBetterThan(b.parts[part]) {
			b.parts[part] = e
		}
	}
	if e.state == proven {
		b.whole[build] = true
	}
}

// unproven returns the parts of a build that are not known to work. What a working old server has too is no change.
func (b builds) unproven(build instance.Build, old member) (parts []part) {
	unchanged := partsOf(old.Server.Build())
	for i, part := range partsOf(build) {
		if b.parts[part].state != proven && (part != unchanged[i] || old.Health != policy.Working) {
			parts = append(parts, part)
		}
	}
	return parts
}

// proofOf says what an old server waits for, if a build that is to replace it has yet to prove itself.
func (b builds) proofOf(build instance.Build, old member) cause {
	parts := b.unproven(build, old)
	if len(parts) == 0 {
		return cause{}
	}
	e := b.parts[parts[0]]
	if _, known := b.waits[e]; !known {
		b.waits[e] = e.wait()
	}
	return b.waits[e]
}

func (e evidence) wait() cause {
	const words = "the first server of a new image or user data goes alone, and must stay Ready"
	switch {
	case e.state == works:
		return replacement.Causef(replacement.Proof, words+": %s, until %s", e.server, policy.FormatTime(e.ends))
	case e.state == onItsWay && e.ends.IsZero():
		return replacement.Causef(replacement.Proof, words+": %s has yet to be created", e.server)
	case e.state == onItsWay:
		return replacement.Causef(replacement.Proof, words+": %s has until %s to join",
			e.server, policy.FormatTime(e.ends))
	default:
		return replacement.Causef(replacement.Proof, words)
	}
}

var stopped = replacement.Causef(replacement.BadBuild,
	"a replacement with this image and user data never became a Ready Node; correct one of them")

// whyNot says why no server of a build may be bought for an old one now. A dead one does not wait for a proof.
func (b builds) whyNot(build instance.Build, pool string, old member) cause {
	if slices.Contains(b.failed[build], pool) {
		return stopped
	}
	for _, part := range b.unproven(build, old) {
		if other := b.poolThatFailedWith(part); other != "" {
			return replacement.Causef(replacement.BadBuild,
				"a replacement in pool %s with the same new image or user data never became a Ready Node", other)
		}
		if state := b.parts[part].state; state == onItsWay || state == works && !old.Health.IsBroken() {
			return b.proofOf(build, old)
		}
	}
	return cause{}
}

func (b builds) poolThatFailedWith(p part) (first string) {
	for build, pools := range b.failed {
		if parts := partsOf(build); slices.Contains(parts[:], p) && (first == "" || pools[0] < first) {
			first = pools[0]
		}
	}
	return first
}

func evidenceOf(p *pool, m member) evidence {
	e := evidence{server: m.Name, ends: m.HealthSince.Add(p.Timings.ProofTime)}
	switch {
	case m.Health == policy.Working && !p.Now.Before(e.ends):
		e.state = proven
	case m.Health == policy.Working:
		e.state = works
	case m.Health == policy.Starting, m.Role.IsAwaited(): // Until its replacement has taken in that it failed.
		e.state, e.ends = onItsWay, m.JoinBy
	}
	return e
}

// buildOf returns what a group's next server would be made from.
func buildOf(p *pool, spec *resolve.Group) instance.Build {
	build := instance.Build{UserData: spec.Pool.UserDataHash}
	if image := p.Project.Image(spec).Image; image != nil {
		build.Image = image.ID
	}
	return build
}

func buildsOf(pools []*pool) builds {
	b := builds{map[part]evidence{}, map[instance.Build]bool{}, map[instance.Build][]string{}, map[evidence]cause{}}
	for _, p := range pools {
		for _, m := range p.Members {
			b.note(m.Server.Build(), evidenceOf(p, m))
		}
	}
	for _, p := range pools {
		b.noteOrdersAndFailures(p)
	}
	return b
}

func (b builds) noteOrdersAndFailures(p *pool) {
	marks := map[string]bool{}
	for _, m := range p.Members {
		marks[m.Label(config.ReplacementFailedLabel)] = true
		// A replacement whose old server has gone first, as in a repair, is its own mark.
		isReplacement := m.Order.Replaces != 0 || m.Replaces() != 0
		if isReplacement && m.HasFailedYoung() && !p.AddressHistory.MayExplain(p.Pool.Pool, m.Server) {
			marks[m.Server.Build().String()] = true
		}
	}
	ordered := map[string]string{}
	for _, in := range p.Instances {
		if in.Role.IsAwaited() && !in.Server.Exists() {
			ordered[in.Group] = in.Name
		}
	}
	for _, spec := range p.Specs() {
		build := buildOf(p, spec)
		if name := ordered[spec.ID]; name != "" {
			b.note(build, evidence{state: onItsWay, server: name})
		}
		// A roll-out stays stopped while the pool buys an earlier image in place of the one that stopped it.
		wanted := []instance.Build{build}
		if failed := p.Project.Image(spec).Failed; failed != nil {
			wanted = append(wanted, instance.Build{Image: failed.ID, UserData: build.UserData})
		}
		for _, build := range wanted {
			if marks[build.String()] && !b.whole[build] {
				b.failed[build] = append(b.failed[build], p.Name)
			}
		}
	}
}

// isLifted reports whether a server marks a build as failed of which another server works.
func (b builds) isLifted(m member) bool {
	label := m.Label(config.ReplacementFailedLabel)
	isMarked := func(build instance.Build) bool { return build.String() == label }
	return label != "" && slices.ContainsFunc(lo.Keys(b.whole), isMarked)
}

// Stopped returns the pools that replace nothing, as a replacement of their present image and user data never worked.
func Stopped(pools []*policy.Pool) map[string]bool {
	failing, stopped := lo.Flatten(lo.Values(buildsOf(pools).failed)), map[string]bool{}
	isAnnotated := func(m member) bool { return m.Node.ReplaceRequested }
	for _, p := range pools {
		asked := p.Replace.Enabled() || slices.ContainsFunc(p.Members, isAnnotated)
		stopped[p.Name] = asked && slices.Contains(failing, p.Name)
	}
	return stopped
}
