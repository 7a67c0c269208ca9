package watch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview"
)

const (
	// recoveryTime is how long a view stays stale after its last failure. An
	// informer does not say when it has recovered, but tries again within a minute.
	recoveryTime = 90 * time.Second

	probePeriod  = 30 * time.Second
	probeTimeout = 10 * time.Second
	// probeSize is enough Nodes that one of them changes often: a kubelet reports every five minutes.
	probeSize = 20
)

var errSilentWatch = errors.New("the Nodes have changed, but the watch has reported nothing")

// health remembers the present run of failures.
type health struct {
	log     klog.Logger
	started time.Time

	mu                        sync.Mutex
	firstFailure, lastFailure time.Time
	cause                     error
}

func (h *health) fail(err error) {
	if apierrors.IsForbidden(err) {
		err = fmt.Errorf("%w; grant the rights of examples/rbac.yaml, or give serve --watch-cluster=false", err)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.failing() {
		h.firstFailure = time.Now()
		h.log.Error(err, "The view of the cluster is stale. Pools still grow, but no node is removed or replaced")
	}
	h.lastFailure = time.Now()
	h.cause = err
}

func (h *health) failing() bool {
	return h.cause != nil && time.Since(h.lastFailure) < recoveryTime
}

func (h *health) staleness(synced bool) kubeview.Staleness {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case h.failing() && synced:
		return kubeview.Staleness{Since: h.firstFailure, Reason: h.cause.Error()}
	case h.failing():
		return kubeview.Staleness{Since: h.started, Reason: h.cause.Error()}
	case !synced:
		return kubeview.Staleness{Since: h.started, Reason: "the cluster has not been listed yet"}
	}
	return kubeview.Staleness{}
}

// isRoutine reports the ways in which a healthy watch ends. The informer lists again at once.
func isRoutine(err error) bool {
	ended := err == io.EOF //nolint:errorlint // A wrapped EOF is a failed list.
	return ended || apierrors.IsResourceExpired(err) || apierrors.IsGone(err)
}

// probe finds what an informer does not report: an API server that is away, and
// a connection that has died in silence. The watches share their connection, so
// the Nodes stand for all. client-go ends a dead connection by itself.
func (w *Watcher) probe(ctx context.Context) {
	var owedEvent uint64 // the number of an event that the last probe knew to be due
	_ = wait.PollUntilContextCancel(ctx, probePeriod, false, func(ctx context.Context) (done bool, _ error) {
		events := w.nodes.events.Load()
		if events < owedEvent {
			w.health.fail(errSilentWatch)
		}
		behind, err := w.isBehind(ctx)
		switch {
		case err != nil && ctx.Err() == nil:
			w.health.fail(fmt.Errorf("cannot list Nodes: %w", err))
		case behind && w.nodes.synced():
			owedEvent = events + 1
		case err == nil:
			owedEvent = 0
		}
		return false, nil
	})
}

// isBehind reports whether any of the first few Nodes differs from the view's.
func (w *Watcher) isBehind(ctx context.Context) (behind bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	sample, err := w.client.Nodes.List(ctx, metav1.ListOptions{Limit: probeSize})
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(sample.Items, func(node corev1.Node) bool { return !w.nodes.has(&node) }), nil
}
