package fleet

import (
	"slices"
	"time"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/event"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
)

// writeOff offers the servers that never worked, where the next one would be made differently. Left alone, they
// would stay for good at a pool's min, and a few NotReady Nodes make the autoscaler stop all scaling.
func (f *Fleet) writeOff() {
	for _, r := range f.byServer {
		switch lost := f.isLostCause(r); {
		case lost && r.Role == instance.Member && f.nodesShown():
			f.setRole(r, instance.WrittenOff)
			f.tell(event.NeverJoined(r.Instance, event.Removed))
		case !lost && r.Role == instance.WrittenOff && r.Phase == instance.Running:
			f.setRole(r, instance.Member)
		}
	}
}

func (f *Fleet) isLostCause(r *row) bool {
	p, s := f.pools[r.Pool], r.Server
	if !f.view.Current() || !r.NeverWorked(f.timings.JoinTime(p.config), time.Now()) {
		return false
	}
	inReplacement := !p.replacements[s.ID].Phase.IsIdle() || p.servers[r.Replaces()] != nil
	if inReplacement || s.Protected || r.Node.ScaleDownDisabled || len(r.Claims(f.view)) > 0 {
		return false
	}
	// The autoscaler may delete it undrained.
	if node := f.view.Node(s.ID); node != nil && (!node.Empty() || node.Cordoned) {
		return false
	}
	avoidsImage := func(g *group) bool {
		avoided := f.opts.KnownImage(g.spec).Avoiding(f.images, p.name).Failed
		return avoided != nil && avoided.ID == s.Image
	}
	// Each address costs one server at most, also if none of them is at fault.
	triesAnotherAddress := p.config.PrimaryIPs.Value != "" && f.addresses[s.PrimaryIP].Failures == 1
	return triesAnotherAddress || slices.ContainsFunc(p.groups, avoidsImage)
}
