// Package watch keeps a view of the cluster current, and records Events on
// Nodes. It writes nothing else.
package watch

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview"
)

// Watcher follows Nodes, pods and disruption budgets. None of its methods but
// Wait blocks. A nil Watcher is no view: it has no snapshot and drops Events.
type Watcher struct {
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
//
// With a factory it shares that factory's informers, and the caller must start
// the factory afterwards, as cluster-autoscaler does once it has built its
// provider. Without one it watches for itself, and keeps no object whole.
func Start(ctx context.Context, client kubernetes.Interface, factory informers.SharedInformerFactory) *Watcher {
	if client == nil {
		return nil
	}
	h := &health{log: klog.FromContext(ctx), started: time.Now()}
	trimNode := func(node *corev1.Node) kubeview.Node { return kubeview.NewNode(node, contract.TransientTaints{}) }
	w := &Watcher{
		nodes:    newFeed("Nodes", sourceOf(client.CoreV1().Nodes()), trimNode, h),
		pods:     newFeed("pods", sourceOf(client.CoreV1().Pods("")), kubeview.NewPod, h),
		budgets:  newFeed("disruption budgets", sourceOf(client.PolicyV1().PodDisruptionBudgets("")), kubeview.NewBudget, h),
		volumes:  newFeed("volumes", sourceOf(client.CoreV1().PersistentVolumes()), kubeview.NewVolume, h),
		health:   h,
		recorder: startRecorder(ctx, client),
	}
	w.nodes.merge = kubeview.Node.After
	if factory == nil {
		w.running.Go(w.nodes.watchAlone(ctx))
		w.running.Go(w.pods.watchAlone(ctx))
		w.running.Go(w.budgets.watchAlone(ctx))
		w.running.Go(w.volumes.watchAlone(ctx))
	} else {
		w.running.Go(w.volumes.follow(ctx, factory.Core().V1().PersistentVolumes().Informer()))
		w.running.Go(w.nodes.follow(ctx, factory.Core().V1().Nodes().Informer()))
		w.running.Go(w.pods.follow(ctx, factory.Core().V1().Pods().Informer()))
		w.running.Go(w.budgets.follow(ctx, factory.Policy().V1().PodDisruptionBudgets().Informer()))
	}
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
	stale := w.health.staleness(w.nodes.synced() && w.pods.synced() && w.budgets.synced() && w.volumes.synced())
	changes := w.nodes.changes.Load() + w.pods.changes.Load() + w.budgets.changes.Load() + w.volumes.changes.Load()
	if w.snapshot == nil || changes != w.changes {
		w.snapshot = kubeview.NewSnapshot(w.nodes.values(), w.pods.values(), w.budgets.values(), w.volumes.values()...)
		w.changes = changes
	}
	w.snapshot = w.snapshot.WithStaleness(stale)
	return w.snapshot
}
