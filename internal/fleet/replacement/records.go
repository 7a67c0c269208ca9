package replacement

import "github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"

// Records are a pool's replacements, by the old server's id.
type Records map[int64]Replacement

// Put stores a record, or forgets it if the server is to stay.
func (rs Records) Put(old int64, r Replacement) {
	rs[old] = r
	if r.Phase == Absent {
		delete(rs, old)
	}
}

// MayPair reports whether a server can be tied to the old one that its label names.
// Each has a part in one replacement at most.
func (rs Records) MayPair(old, added instance.Instance) bool {
	if old.Key == added.Key || old.Phase != instance.Running || !added.Phase.IsActive() {
		return false
	}
	oldIsNew := old.Role != instance.Member && rs[old.Server.ID].Phase.IsIdle()
	return !oldIsNew && rs[old.Server.ID].Phase != Lingering &&
		added.Role == instance.Member && rs[added.Server.ID].Phase.IsIdle()
}
