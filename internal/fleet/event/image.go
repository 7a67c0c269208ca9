package event

import (
	"fmt"

	"k8s.io/klog/v2"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
)

// JoinedOnEarlierImage is a new Node whose server was not given its pool's newest image, because that has failed.
type JoinedOnEarlierImage struct{ instance.Instance }

// Message names both images.
func (e JoinedOnEarlierImage) Message() string {
	return fmt.Sprintf("Servers of the image %s never became Ready Nodes, so this one has the earlier image %s (%d)",
		e.Order.FailedImage, e.Server.ImageName, e.Server.Image)
}

// Log implements Event.
func (e JoinedOnEarlierImage) Log(log klog.Logger) { about(log, e.Instance).Info(e.Message()) }
