package hetzner

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hcloudapi"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/providerid"
)

const (
	// deletePatience outlasts the lock of a volume being detached after a drain.
	deletePatience = 25 * time.Second
	// answerMargin is left of the caller's deadline, so that it gets our error and not its own timeout.
	answerMargin = 500 * time.Millisecond

	maxConcurrentDeletes = 10
)

// DeleteNodes deletes servers and drops failed instances. It returns when the
// API has accepted each deletion, and a server that is gone already is no
// error. If any of the nodes is not the group's, nothing is deleted.
//
// It does not enforce the minimum: cluster-autoscaler does, and must be able to
// remove failed instances regardless. So it serves as ForceDeleteNodes too.
func (g *NodeGroup) DeleteNodes(ctx context.Context, nodes []*corev1.Node) error {
	m := g.manager
	patience := deletePatience
	if deadline, ok := ctx.Deadline(); ok {
		left := time.Until(deadline)
		patience = min(patience, left-min(answerMargin, left/2))
	}
	ctx, cancel := context.WithTimeout(klog.NewContext(ctx, m.log), patience)
	defer cancel()

	instances, err := g.instancesOf(ctx, nodes)
	if err != nil {
		m.log.Error(err, "Refused a scale-down", "group", g.id)
		return err
	}
	var deletes errgroup.Group
	deletes.SetLimit(maxConcurrentDeletes)
	errs := make([]error, len(instances))
	for i, in := range instances {
		deletes.Go(func() error {
			errs[i] = m.deleteInstance(ctx, in)
			return nil
		})
	}
	_ = deletes.Wait()
	return errors.Join(errs...)
}

// instancesOf returns the group's instances for nodes, leaving out those that are gone.
func (g *NodeGroup) instancesOf(ctx context.Context, nodes []*corev1.Node) ([]*instance, error) {
	m := g.manager
	var instances []*instance
	for _, node := range nodes {
		if node == nil {
			return nil, fmt.Errorf("delete from %q: a node is nil", g.id)
		}
		providerID := node.Spec.ProviderID
		var in *instance
		var ours bool
		m.locked(func() {
			in = m.table.find(providerID)
			ours = in != nil && in.group == g
		})
		if ours {
			instances = append(instances, in)
			continue
		}
		// The autoscaler caches ids, so it may name an instance that is long gone.
		_, gone := providerid.Failure(providerID)
		if id, ok := providerid.Server(providerID); ok && in == nil {
			found, err := m.api.Server(ctx, id)
			if err != nil {
				return nil, fmt.Errorf("check whether the server of node %q still exists: %w", node.Name, err)
			}
			gone = found == nil
		}
		if !gone || in != nil {
			return nil, fmt.Errorf("node %q (%s) is not in the node group %q, so nothing was deleted", node.Name, providerID, g.id)
		}
	}
	return instances, nil
}

// deleteInstance deletes a server before the call ends, or not at all. After an
// error the autoscaler lets pods back onto the node, so a later try could kill them.
func (m *manager) deleteInstance(ctx context.Context, in *instance) error {
	var id int64
	var neverRan bool
	m.locked(func() {
		switch {
		case in.phase == failed:
			m.table.remove(in)
			in.group.setBack(cause(in.failure.ErrorCode)) // The autoscaler's backoff runs from now.
		case m.table.holds(in) && (in.phase == creating || in.phase == running):
			id, neverRan = in.server.id, in.phase == creating && !in.joined && !in.server.booted()
			if !in.joined {
				in.group.setBack(causeTimeout) // It never became a Node, for which the autoscaler backs off.
			}
		}
	})
	if id == 0 {
		return nil
	}

	err := hcloudapi.Retry(ctx,
		func() error { return m.api.DeleteServer(ctx, id) },
		func(err error, _ int) bool { return hcloudapi.ClassOf(err).Transient() && !neverRan })

	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case err == nil:
		m.deleted(in)
	case neverRan && hcloudapi.ClassOf(err).Transient():
		// It holds no pods, and its creation may lock it for minutes.
		m.discard(in)
	default:
		m.metrics.deleteFailures.WithLabelValues(in.group.pool.name).Inc()
		m.log.Error(err, "Could not delete a server", "group", in.group.id, "server", in.name, "id", id)
		return fmt.Errorf("delete server %s (%d): %w", in.name, id, err)
	}
	return nil
}

// deleted records that the API has accepted a server's deletion.
func (m *manager) deleted(in *instance) {
	m.log.Info("Deleted a server", "group", in.group.id, "server", in.name, "id", in.server.id)
	m.markDeleting(in)
	m.table.wrote(in)
}

func (m *manager) markDeleting(in *instance) {
	in.cancelTask()
	in.order, in.deleted = nil, time.Now()
	m.table.setPhase(in, deleting)
	m.dispatch()
}

// discard deletes a server that never ran, trying until that works.
func (m *manager) discard(in *instance) {
	in.order, in.discarded = nil, true
	if in.server.gone() || in.phase == deleting {
		m.markDeleting(in) // Should it turn up again after all, it is still discarded.
		return
	}
	m.table.setPhase(in, discarding)
	id, pool := in.server.id, in.group.pool.name
	m.startTask(in, func(ctx context.Context, _ *task) {
		err := hcloudapi.Retry(ctx, func() error { return m.api.DeleteServer(ctx, id) }, func(err error, attempt int) bool {
			m.metrics.deleteFailures.WithLabelValues(pool).Inc()
			return m.logRetry(err, "Could not clean up a server, which is billed meanwhile; still trying", in, attempt)
		})
		m.locked(func() {
			if err == nil {
				m.deleted(in)
			}
		})
	})
}
