package policy

import (
	"slices"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/resolve"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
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
type evidence int

const (
	noEvidence evidence = iota
	// onItsWay is ordered or starting.
	onItsWay
	// works is a Ready Node.
	works
	// proven has stayed Ready for the proof time.
	proven
)

// builds is what the servers of all pools show of the images and user data.
type builds struct {
	parts map[part]evidence
	// whole are the builds of proven servers.
	whole map[instance.Build]bool
	// failed are the builds that a pool still buys, and of which a replacement never worked. The values are those pools.
	failed map[instance.Build][]string
}

func (b builds) note(build instance.Build, e evidence) {
	for _, part := range partsOf(build) {
		b.parts[part] = max(b.parts[part], e)
	}
	b.whole[build] = b.whole[build] || e == proven
}

func (b builds) isProven(build instance.Build) bool {
	parts := partsOf(build)
	return b.parts[parts[0]] == proven && b.parts[parts[1]] == proven
}

const stoppedWords = "a replacement with this image and user data never became a Ready Node; correct one of them"

// obstacle says why no server of a build may be bought for a replacement now. A repair does not wait for a proof.
func (b builds) obstacle(build instance.Build, pool string, repair bool) string {
	if slices.Contains(b.failed[build], pool) {
		return stoppedWords
	}
	for _, part := range partsOf(build) {
		evidence := b.parts[part]
		if evidence == proven {
			continue
		}
		if other := b.poolThatFailedWith(part); other != "" {
			return "a replacement in pool " + other + " with the same new image or user data never became a Ready Node"
		}
		if evidence == onItsWay || evidence == works && !repair {
			return "the first server of a new image or user data goes alone, and must stay Ready"
		}
	}
	return ""
}

func (b builds) poolThatFailedWith(p part) (first string) {
	for build, pools := range b.failed {
		if parts := partsOf(build); slices.Contains(parts[:], p) && (first == "" || pools[0] < first) {
			first = pools[0]
		}
	}
	return first
}

// evidenceOf waits for the proof time only where readiness is known. Otherwise more time would show nothing more.
// A stale view proves nothing.
func (w World) evidenceOf(m Member) evidence {
	needed := w.Timings.ProofTime
	if m.Node.Readiness == instance.ReadinessUnknown {
		needed = w.Timings.ReadyTime
	}
	_, stale := w.Cluster.Stale()
	switch {
	case m.Health == Working && w.Now.Sub(m.HealthSince) >= needed && !stale:
		return proven
	case m.Health == Working:
		return works
	case m.Health == Starting, m.Role.IsAwaited(): // Until its replacement has taken in that it failed.
		return onItsWay
	}
	return noEvidence
}

// buildOf returns what a group's next server would be made from.
func (w World) buildOf(spec *resolve.Group) instance.Build {
	build := instance.Build{UserData: spec.Pool.UserDataHash}
	if image := w.Project(spec.Pool).Image(spec).Image; image != nil {
		build.Image = image.ID
	}
	return build
}

func (w World) buildsOf(members map[string][]Member) builds {
	b := builds{map[part]evidence{}, map[instance.Build]bool{}, map[instance.Build][]string{}}
	for _, pool := range w.Pools {
		for _, m := range members[pool.Name] {
			b.note(m.Server.Build(), w.evidenceOf(m))
		}
	}
	for _, pool := range w.Pools {
		for _, spec := range pool.Specs() {
			build := w.buildOf(spec)
			ordered := func(in instance.Instance) bool {
				return in.Group == spec.ID && in.Role.IsAwaited() && !in.Server.Exists()
			}
			if slices.ContainsFunc(pool.Instances, ordered) {
				b.note(build, onItsWay)
			}
			label := build.String()
			marked := func(m Member) bool {
				// A replacement whose old server has gone first, as in a repair, is its own mark.
				isReplacement := m.Order.Replaces != 0 || m.Replaces() != 0
				orphan := isReplacement && m.Server.Build() == build && w.hasFailedYoung(m, pool.Pool)
				return orphan || m.Label(config.ReplacementFailedLabel) == label
			}
			if !b.whole[build] && slices.ContainsFunc(members[pool.Name], marked) {
				b.failed[build] = append(b.failed[build], pool.Name)
			}
		}
	}
	return b
}

// isLifted reports whether a server marks a build as failed of which another server works.
func (b builds) isLifted(m Member) bool {
	label := m.Label(config.ReplacementFailedLabel)
	if label == "" {
		return false
	}
	for build, isProven := range b.whole {
		if isProven && build.String() == label {
			return true
		}
	}
	return false
}

// Stopped returns the pools that replace nothing, because a replacement of their present image and user data never worked.
func (w World) Stopped(members map[string][]Member) map[string]bool {
	stopped := map[string]bool{}
	for _, pools := range w.buildsOf(members).failed {
		for _, name := range pools {
			stopped[name] = true
		}
	}
	for _, pool := range w.Pools {
		asked := pool.Replace.Enabled() || slices.ContainsFunc(members[pool.Name], func(m Member) bool { return m.Node.ReplaceRequested })
		stopped[pool.Name] = stopped[pool.Name] && asked
	}
	return stopped
}
