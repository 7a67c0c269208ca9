package hetzner

import (
	"context"
	"fmt"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hcloudapi"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/plan"
)

// createAttempts spans about a minute of errors. After that the autoscaler is
// better served by a failure, which lets it turn to another pool.
const createAttempts = 6

// launch is the work of bringing one server up.
type launch struct {
	*manager
	in   *instance
	spec *plan.Group
	// actions are those under way on the server, in the order in which they run.
	actions []*hcloud.Action
}

func (l *launch) createAndFinish(ctx context.Context, t *task) {
	created, err := l.create(ctx)
	if l.lifetime.Err() != nil {
		return
	}
	var proceed bool
	l.locked(func() {
		g := l.in.group
		proceed = l.recordCreate(created, err) && l.in.task == t
		l.createEnded(g, proceed)
	})
	if proceed {
		l.finish(ctx, t)
	}
}

// recordCreate enters the outcome of a create, and reports whether there is a server to finish.
func (l *launch) recordCreate(created *hcloud.Server, err error) bool {
	in, g := l.in, l.in.group
	switch {
	case in.server.exists():
		return true // A list found the server first, and has the newer view.
	case err != nil:
		// Whatever refused this create would refuse the next.
		l.failQueue(g, fmt.Errorf("create a %s in %s: %w", l.spec.ServerType, l.spec.Location, err), in)
		return false
	}

	s := summarize(created, l.clusterName)
	l.table.update(in, func() { in.server = s })
	l.table.wrote(in)
	l.log.Info("Created a server", "group", g.id, "server", s.name, "id", s.id)
	if s.owner == config.Ours && s.pool == g.pool.name {
		return true
	}
	// No list would show this server as ours, so each further one would leak too.
	g.pool.halted = causedError{causeLabel, fmt.Errorf(
		"pool %q is halted: server %s came back with %s=%q and %s=%q, not with the labels it was ordered with; stop the proxy at %s from changing them, then restart",
		g.pool.name, s.name, config.PoolLabel, s.pool, config.ClusterLabel, created.Labels[config.ClusterLabel], config.EnvEndpoint)}
	l.failQueue(g, g.pool.halted)
	l.abandon(in, g.pool.halted)
	return false
}

// create gets the instance its server, trying each of the pool's placement groups if need be.
func (l *launch) create(ctx context.Context) (*hcloud.Server, error) {
	image, err := l.resolver.CurrentImage(ctx, l.spec)
	if err != nil {
		if hcloudapi.ClassOf(err) == hcloudapi.Other {
			err = causedError{causeConfig, err}
		}
		return nil, err
	}
	for untried := l.spec.PlacementGroups; ; {
		var group *hcloud.PlacementGroup
		group, untried = l.choosePlacementGroup(ctx, untried)
		created, err := l.createOnce(ctx, image, group)
		if hcloudapi.ClassOf(err) != hcloudapi.PlacementGroupFull || len(untried) == 0 {
			return created, err
		}
		l.locked(func() { l.placement.sawFull(group.ID) })
	}
}

// createOnce repeats a create without ever making two servers. The API has no
// idempotency key, but names are unique, so the name serves as one.
func (l *launch) createOnce(ctx context.Context, image *hcloud.Image, group *hcloud.PlacementGroup) (created *hcloud.Server, err error) {
	failures, unclear := 0, false
	err = hcloudapi.Retry(ctx, func() error {
		if l.view().exists() {
			return nil // A list has found it.
		}
		created, l.actions, err = l.createServer(ctx, image, group)
		class := hcloudapi.ClassOf(err)
		unclear = unclear || class == hcloudapi.Unclear
		// Even a clear refusal may follow an attempt that landed late.
		mayExist := unclear || class == hcloudapi.NameTaken
		if err == nil || !mayExist {
			return err
		}
		found := l.findByName(ctx)
		if found == nil || !unclear && found.Labels[config.PoolLabel] != l.spec.Pool.Name {
			return err // There is none, or the name is a stranger's.
		}
		created = found
		return nil
	}, func(err error, _ int) bool {
		class := hcloudapi.ClassOf(err)
		if class != hcloudapi.RateLimited { // Waiting for the budget is no failure.
			failures++
		}
		return class.Transient() && failures < createAttempts
	})
	return created, err
}

// findByName asks until it has an answer, or a list has found the server. Until
// then the order can be neither failed nor sent again: a server may exist that
// nothing would account for.
func (l *launch) findByName(ctx context.Context) (found *hcloud.Server) {
	_ = hcloudapi.Retry(ctx, func() (err error) {
		found, err = l.api.ServerByName(ctx, l.in.name)
		return err
	}, func(err error, attempt int) bool {
		return !l.view().exists() && l.logRetry(err, "Cannot tell yet whether a server was created; still trying", l.in, attempt)
	})
	return found
}

// createServer sends the create request. It only applies what was resolved when the configuration was loaded.
func (l *launch) createServer(ctx context.Context, image *hcloud.Image, group *hcloud.PlacementGroup) (*hcloud.Server, []*hcloud.Action, error) {
	spec := l.spec
	opts := hcloud.ServerCreateOpts{
		Name:           l.in.name,
		ServerType:     spec.Type,
		Location:       &hcloud.Location{Name: spec.Location},
		Image:          image,
		UserData:       string(spec.Pool.UserData),
		Labels:         spec.Pool.ServerLabels,
		SSHKeys:        spec.SSHKeys,
		Firewalls:      spec.Firewalls,
		PlacementGroup: group,
		PublicNet:      &hcloud.ServerCreatePublicNet{EnableIPv4: spec.Pool.PublicIPv4, EnableIPv6: spec.Pool.PublicIPv6},
	}
	switch {
	case spec.Subnet.IsValid():
		// A create cannot pick a subnet, so the server stays off until it is attached.
		opts.StartAfterCreate = new(false)
	case spec.Network != nil:
		opts.Networks = []*hcloud.Network{spec.Network}
	}
	return l.api.CreateServer(ctx, opts)
}
