package fleet

import "github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"

// checkDrains notes whether the Node of each server that the autoscaler has deleted is still as
// its drain left it. Only then may a deletion that fails be sent again. Without a view, none is.
func (f *Fleet) checkDrains() {
	for _, r := range f.byServer {
		if r.Phase != instance.Deleting || !r.Released {
			continue
		}
		node := f.view.Node(r.Server.ID)
		drained := f.view.Current() && node != nil && node.Draining && node.Empty()
		if drained != r.Drained {
			f.apply(r, instance.DrainChecked{Drained: drained})
		}
	}
}
