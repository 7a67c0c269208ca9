package firewallsync

import (
	"context"
	"math/rand/v2"
	"slices"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/firewall"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hetznerapi"
)

const (
	// serversPerRequest keeps a request small. Hetzner states no limit.
	serversPerRequest = 100
	// maxRefusals bounds the search for the servers at fault, in case all are.
	maxRefusals = 20
)

// batch is changes that can share requests. Those that have been tried before go apart, and spoil nothing for the rest.
type batch struct {
	firewall.Step
	isRetry bool
}

func (c *Controller) send(ctx context.Context, changes []firewall.Change) {
	batches := lo.GroupBy(changes, func(change firewall.Change) batch {
		return batch{change.Step, c.attempts[change] != nil}
	})
	for b, changes := range batches {
		// In a fixed order, the same servers would use up maxRefusals every time.
		rand.Shuffle(len(changes), func(i, j int) { changes[i], changes[j] = changes[j], changes[i] })
		c.sendBatch(ctx, b, changes)
	}
}

// sendBatch sends the servers of a refused request again singly, because one of them may be the cause.
func (c *Controller) sendBatch(ctx context.Context, b batch, changes []firewall.Change) {
	var (
		failed  []firewall.Change
		lastErr error
	)
	queue := slices.Collect(slices.Chunk(changes, serversPerRequest))
	for len(queue) > 0 {
		part := queue[0]
		queue = queue[1:]
		err := c.request(ctx, b.Step, part)
		switch {
		case err == nil:
			continue
		case hetznerapi.WasWithdrawn(ctx, err):
			queue = nil // The next round decides afresh.
			continue
		case !b.mayBlameServer(err) || len(failed) >= maxRefusals:
			failed = slices.Concat(failed, part, slices.Concat(queue...))
			queue = nil
		case len(part) > 1:
			queue = slices.AppendSeq(queue, slices.Chunk(part, 1))
		default:
			failed = append(failed, part...)
		}
		lastErr = err
	}
	for _, change := range failed {
		c.postpone(change, pauseLimit(lastErr))
	}
	c.logFailure(b.Step, failed, lastErr)
}

// mayBlameServer takes a first unclear answer for an outage.
func (b batch) mayBlameServer(err error) bool {
	class := hetznerapi.ClassOf(err)
	return class != hetznerapi.RateLimited && class != hetznerapi.Denied && (class != hetznerapi.Unclear || b.isRetry)
}

// request sends one request, unless by its turn the lead, the config or one of the servers has changed.
func (c *Controller) request(ctx context.Context, step firewall.Step, changes []firewall.Change) error {
	ctx = hetznerapi.OnlyIf(ctx, func() bool {
		proposed, _ := c.propose()
		return c.Fleet.MayWrite() && c.Fleet.Term() == c.term && sets.New(proposed...).HasAll(changes...)
	})
	write, message := c.API.ApplyFirewall, "Applying a firewall"
	if step.Remove {
		write, message = c.API.RemoveFirewall, "Removing a firewall"
	}
	ids, names := make([]int64, len(changes)), make([]string, len(changes))
	for i, change := range changes {
		ids[i], names[i] = change.Server, change.ServerName
	}
	actions, err := write(ctx, step.Firewall, ids)
	switch {
	case err == nil:
		c.Log.Info(message, "firewall", step.Name, "servers", config.Listed(names))
		for _, change := range changes {
			c.followAction(change, actions)
		}
	case hetznerapi.ClassOf(err) == hetznerapi.Unclear:
		for _, change := range changes {
			c.attempts.at(change).loseSightOf(change)
		}
	}
	return err
}

// logFailure names the servers whose failure has not been logged yet.
func (c *Controller) logFailure(step firewall.Step, failed []firewall.Change, err error) {
	var names []string
	for _, change := range failed {
		if a := c.attempts[change]; !a.logged {
			a.logged, names = true, append(names, change.ServerName)
		}
	}
	message := "Could not apply a firewall; trying again, ever less often"
	if step.Remove {
		message = "Could not remove a firewall; trying again, ever less often"
	}
	if len(names) > 0 {
		c.Log.Error(err, message, "firewall", step.Name, "servers", config.Listed(names))
	}
}
