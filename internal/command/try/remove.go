package try

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hetznerapi"
)

const (
	// lateCreate is how long a create without an answer is given to make its server after all.
	lateCreate = 30 * time.Second
	// removalPatience outlasts the lock on a server that is created from a snapshot, and a short outage.
	removalPatience = 10 * time.Minute
	// maxRemovalPause keeps a person from waiting long after a lock has ended.
	maxRemovalPause = 10 * time.Second
)

// keeps is false for a server that never started, which has nothing to show.
func (r *run) keeps() bool {
	phase := r.order.last.Phase
	return r.opts.Keep && (phase == instance.Booting || phase == instance.Running)
}

// finish removes all that the trial has made, or else notes what is left and why.
func (r *run) finish(ctx context.Context) {
	if r.keeps() {
		r.result.Kept = true
		return
	}
	if err := r.remove(ctx); err != nil {
		r.result.LeftBehind = fmt.Sprintf("server %s: %v", r.order.last.Name, err)
	}
}

func (r *run) remove(ctx context.Context) error {
	if r.opts.Cluster != nil && r.order.last.Server.Exists() {
		if _, err := r.readServer(ctx); errors.Is(err, errTakenOver) {
			return err
		}
		if err := r.drain(ctx); err != nil {
			return fmt.Errorf("it may hold pods: %w", err)
		}
	}
	if err := r.deleteServer(ctx); err != nil {
		return err
	}
	if r.order.last.Server.Exists() {
		r.reach(Deleted, "")
	}
	r.deleteNode(ctx)
	return nil
}

var (
	errTakenOver = errors.New("someone has protected it or changed its labels, so it is theirs now")
	errNotGone   = errors.New("Hetzner has not finished deleting it") //nolint:staticcheck // It begins with a name.
	errMayAppear = errors.New("its create got no answer")
)

// deleteServer returns nil only when the API says that there is no such server.
func (r *run) deleteServer(ctx context.Context) error {
	if !r.order.last.Server.Exists() && r.order.unanswered.IsZero() {
		return nil
	}
	backoff, told := hetznerapi.Backoff(), false
	for start := time.Now(); ; _ = hetznerapi.Sleep(ctx, min(backoff.Step(), maxRemovalPause)) {
		err := r.deleteOnce(ctx)
		waiting := errors.Is(err, errNotGone) || errors.Is(err, errMayAppear)
		if !waiting && !hetznerapi.ClassOf(err).Transient() || time.Since(start) >= removalPatience {
			return err
		}
		if !told && !errors.Is(err, errNotGone) {
			fmt.Fprintf(r.opts.Progress, "Waiting to delete the server: %v\n", err)
			told = true
		}
	}
}

func (r *run) deleteOnce(ctx context.Context) error {
	server, err := r.readServer(ctx)
	switch {
	case err != nil:
		return err
	case server == nil && !r.order.last.Server.Exists() && time.Since(r.order.unanswered) < lateCreate:
		return errMayAppear
	case server == nil:
		return nil
	case server.Status == hcloud.ServerStatusDeleting:
		return errNotGone
	}
	if err := r.resolver.API.DeleteServer(ctx, server.ID); err != nil {
		return err
	}
	return errNotGone
}

// readServer goes by the name until the id is known. It returns nil if there is no such server.
func (r *run) readServer(ctx context.Context) (server *hcloud.Server, err error) {
	known := &r.order.last.Server
	if known.Exists() {
		server, err = r.resolver.API.Server(ctx, known.ID)
	} else {
		server, err = r.resolver.API.ServerByName(ctx, r.order.last.Name)
	}
	changed := func(label string) bool { return server.Labels[label] != r.order.labels[label] }
	switch {
	case server == nil || err != nil:
		return nil, err
	case server.Protection.Delete, changed(config.TrialLabel), changed(config.PoolLabel):
		return nil, errTakenOver
	}
	known.ID = server.ID
	return server, nil
}

// deleteNode does not wait for the cloud controller manager, which may be the very thing that does not work.
// The Node may have registered only while its server was being deleted.
func (r *run) deleteNode(ctx context.Context) {
	node := r.nodes.nodeOf(r.order.last.Server)
	if node == nil {
		return
	}
	err := r.opts.Cluster.Nodes.Delete(ctx, node.Name, *metav1.NewPreconditionDeleteOptions(string(node.UID)))
	if err != nil && !apierrors.IsNotFound(err) {
		fmt.Fprintf(r.opts.Progress, "Node %s is left for the cloud controller manager to delete: %v\n", node.Name, err)
	}
}
