package contract

import (
	"cmp"
	"time"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
)

// Options are the autoscaler's settings that a node group may have of its own.
type Options struct {
	ScaleDownUtilizationThreshold    float64
	ScaleDownGpuUtilizationThreshold float64
	ScaleDownUnneededTime            time.Duration
	ScaleDownUnreadyTime             time.Duration
	MaxNodeProvisionTime             time.Duration
}

// With lays a pool's own settings over the options.
func (o Options) With(pool *config.Pool) Options {
	o.ScaleDownUtilizationThreshold = *cmp.Or(pool.ScaleDown.UtilizationThreshold, &o.ScaleDownUtilizationThreshold)
	o.ScaleDownUnneededTime = *cmp.Or(pool.ScaleDown.UnneededTime, &o.ScaleDownUnneededTime)
	o.ScaleDownUnreadyTime = *cmp.Or(pool.ScaleDown.UnreadyTime, &o.ScaleDownUnreadyTime)
	o.MaxNodeProvisionTime = *cmp.Or(pool.MaxNodeProvisionTime, &o.MaxNodeProvisionTime)
	return o
}

// KeepLonger reports whether o would keep a node that other would remove.
func (o Options) KeepLonger(other Options) bool {
	return o.ScaleDownUnneededTime > other.ScaleDownUnneededTime ||
		o.ScaleDownUnreadyTime > other.ScaleDownUnreadyTime ||
		o.ScaleDownUtilizationThreshold < other.ScaleDownUtilizationThreshold
}
