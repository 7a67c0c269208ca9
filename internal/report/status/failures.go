package status

import (
	"fmt"
	"time"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/resolve"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/wording"
)

// recentDeletion is how long a failed deletion is told of a server that has become a member again.
const recentDeletion = time.Hour

func (p poolFacts) checkImages() {
	for _, known := range p.FailedImages() {
		next := "The next scale-up tries it again on one server"
		if wait := p.Images[known.Failed.ID].NextTry().Sub(p.Now); wait > 0 {
			next = fmt.Sprintf("After %s, a scale-up tries it again on one server",
				wording.Span(wait.Round(time.Minute)))
		}
		p.findf(FailedImage,
			"Pool %s buys the earlier image %s, because servers of %s never became Ready Nodes. %s. "+
				"Publish a corrected snapshot. To try it again now, remove the server label %s.",
			p.Name, resolve.NameOf(known.Image), resolve.NameOf(known.Failed), next, config.FailedImageLabel)
	}
}

func (p poolFacts) checkAddresses() {
	suspects, _ := p.AddressHistory.Suspects(p.Project.Addresses)
	for _, a := range suspects {
		p.findf(FailedAddress,
			"The last %s with the Primary IP %s never became Ready Nodes, so pool %s takes it last. "+
				"Check whether a firewall or a blocklist keeps that address out, or give the pool another.",
			wording.Count(p.AddressHistory[a.ID].Failures, "server"), a.IP, p.Name)
	}
}

func (p poolFacts) checkDeletions() {
	for _, in := range p.Instances {
		failed := in.FailedDeletions
		if failed.Count < 2 || in.Phase == instance.Running && p.Now.Sub(failed.Last) > recentDeletion {
			continue
		}
		p.findf(FailedDeletion,
			"Hetzner has accepted the deletion of server %s in pool %s %d times, and it is still there and billed. "+
				"Look at its actions in the Hetzner Console, or ask Hetzner's support.", in.Name, p.Name, failed.Count)
	}
}
