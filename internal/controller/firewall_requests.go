package controller

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hetznerapi"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy/drift"
)

const (
	// serversPerRequest keeps a request small. Hetzner states no limit.
	serversPerRequest = 100
	// maxRefusals bounds the search for the servers at fault, in case all are.
	maxRefusals = 20
)

// batch is changes that can share requests. Those that have been tried before go apart, and spoil nothing for the rest.
type batch struct {
	drift.FirewallStep
	isRetry bool
}

func (s *firewallSync) send(ctx context.Context, changes []drift.FirewallChange) {
	batches := map[batch][]drift.FirewallChange{}
	for _, c := range changes {
		b := batch{c.FirewallStep, s.attempts[c] != nil}
		batches[b] = append(batches[b], c)
	}
	for b, changes := range batches {
		// In a fixed order, the same servers would use up maxRefusals every time.
		rand.Shuffle(len(changes), func(i, j int) { changes[i], changes[j] = changes[j], changes[i] })
		s.sendBatch(ctx, b, changes)
	}
}

// sendBatch sends the servers of a refused request again singly, because one of them may be the cause.
func (s *firewallSync) sendBatch(ctx context.Context, b batch, changes []drift.FirewallChange) {
	var (
		failed  []drift.FirewallChange
		lastErr error
	)
	queue := slices.Collect(slices.Chunk(changes, serversPerRequest))
	for len(queue) > 0 {
		part := queue[0]
		queue = queue[1:]
		err := s.request(ctx, b.FirewallStep, part)
		switch {
		case err == nil:
			continue
		case wasWithdrawn(ctx, err):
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
	now := time.Now()
	for _, c := range failed {
		s.attempts.at(c).extend(now, pauseLimit(lastErr))
	}
	s.logFailure(b.FirewallStep, failed, lastErr)
}

// mayBlameServer takes a first unclear answer for an outage.
func (b batch) mayBlameServer(err error) bool {
	class := hetznerapi.ClassOf(err)
	return class != hetznerapi.RateLimited && class != hetznerapi.Denied && (class != hetznerapi.Unclear || b.isRetry)
}

func wasWithdrawn(ctx context.Context, err error) bool {
	return errors.Is(err, hetznerapi.ErrWithdrawn) || ctx.Err() != nil
}

// request sends one request, unless by its turn the lead, the config or one of the servers has changed.
func (s *firewallSync) request(ctx context.Context, step drift.FirewallStep, changes []drift.FirewallChange) error {
	ctx = hetznerapi.OnlyIf(ctx, func() bool {
		proposed, _ := s.propose()
		wanted := setOf(proposed)
		return s.Fleet.MayWrite() && s.Fleet.Term() == s.term && !slices.ContainsFunc(changes, func(c drift.FirewallChange) bool { return !wanted[c] })
	})
	write, message := s.api.ApplyFirewall, "Applying a firewall"
	if step.Remove {
		write, message = s.api.RemoveFirewall, "Removing a firewall"
	}
	ids, names := make([]int64, len(changes)), make([]string, len(changes))
	for i, c := range changes {
		ids[i], names[i] = c.Server, c.ServerName
	}
	actions, err := write(ctx, step.Firewall, ids)
	switch {
	case err == nil:
		s.Log.Info(message, "firewall", step.Name, "servers", config.Listed(names))
		for _, c := range changes {
			s.followAction(c, actions)
		}
	case hetznerapi.ClassOf(err) == hetznerapi.Unclear:
		for _, c := range changes {
			s.attempts.at(c).loseSightOf(c)
		}
	}
	return err
}

// logFailure names the servers whose failure has not been logged yet.
func (s *firewallSync) logFailure(step drift.FirewallStep, failed []drift.FirewallChange, err error) {
	var names []string
	for _, c := range failed {
		if s.attempts[c].shouldLog() {
			names = append(names, c.ServerName)
		}
	}
	message := "Could not apply a firewall; trying again, ever less often"
	if step.Remove {
		message = "Could not remove a firewall; trying again, ever less often"
	}
	if len(names) > 0 {
		s.Log.Error(err, message, "firewall", step.Name, "servers", config.Listed(names))
	}
}
