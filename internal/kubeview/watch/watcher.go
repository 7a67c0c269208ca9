// Package watch keeps a view of the cluster current, and records Events on
// Nodes. It writes nothing else.
package watch

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview/kubeapi"
)

// Watcher follows Nodes, pods, disruption budgets and volumes. None of its
// methods but Wait blocks. A nil Watcher is no view: it has no snapshot and drops Events.
type Watcher struct {
	client   *kubeapi.Client
	nodes    *feed[*corev1.Node, kubeview.Node]
	pods     *feed[*corev1.Pod, *kubeview.Pod]
	budgets  *feed[*policyv1.PodDisruptionBudget, kubeview.Budget]
	volumes  *feed[*corev1.PersistentVolume, kubeview.Volume]
	health   *health
	recorder record.EventRecorder
	running  sync.WaitGroup

	mu       sync.Mutex
	snapshot *kubeview.Snapshot
	changes  uint64 // of all feeds, when the snapshot was built
}

// Start watches until ctx ends. It returns nil for a nil client.
func Start(ctx context.Context, client *kubeapi.Client, transient contract.TransientTaints) *Watcher {
	if client == nil {
		return nil
	}
	h := &health{log: klog.FromContext(ctx), started: time.Now()}
	trimNode := func(node *corev1.Node) kubeview.Node { return kubeview.NewNode(node, transient) }
	w := &Watcher{
		client:   client,
		nodes:    newFeed("Nodes", trimNode, h),
		pods:     newFeed("pods", kubeview.NewPod, h),
		budgets:  newFeed("disruption budgets", kubeview.NewBudget, h),
		volumes:  newFeed("volumes", kubeview.NewVolume, h),
		health:   h,
		recorder: startRecorder(ctx, client),
	}
	w.nodes.merge = kubeview.Node.After
	follow(ctx, w, w.nodes, client.Nodes, client.Shared.Nodes)
	follow(ctx, w, w.pods, client.Pods(metav1.NamespaceAll), client.Shared.Pods)
	follow(ctx, w, w.budgets, client.Budgets, client.Shared.Budgets)
	follow(ctx, w, w.volumes, client.Volumes, client.Shared.Volumes)
	w.running.Go(func() { w.probe(ctx) })
	return w
}

// Wait returns when the watches have stopped, after the end of Start's context.
func (w *Watcher) Wait() {
	if w != nil {
		w.running.Wait()
	}
}

// Snapshot returns the cluster as it is known now. While nothing that the view
// keeps has changed, it returns the same value.
func (w *Watcher) Snapshot() *kubeview.Snapshot {
	if w == nil {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	// Both are read before the objects, so that neither claims more than the snapshot has.
	stale := w.staleness()
	changes := w.nodes.changes.Load() + w.pods.changes.Load() + w.budgets.changes.Load() + w.volumes.changes.Load()
	if w.snapshot == nil || changes != w.changes {
		w.snapshot = kubeview.NewSnapshot(w.nodes.values(), w.pods.values(), w.budgets.values(), w.volumes.values()...)
		w.changes = changes
	}
	w.snapshot = w.snapshot.WithStaleness(stale)
	return w.snapshot
}

// Current reports whether there is a view, and it can be trusted. Unlike Snapshot, it builds nothing.
func (w *Watcher) Current() bool { return w != nil && w.staleness() == kubeview.Staleness{} }

func (w *Watcher) staleness() kubeview.Staleness {
	return w.health.staleness(w.nodes.synced() && w.pods.synced() && w.budgets.synced() && w.volumes.synced())
}
