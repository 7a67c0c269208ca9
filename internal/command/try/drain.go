package try

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hetznerapi"
)

const (
	// drainPatience is cluster-autoscaler's --max-graceful-termination-sec.
	drainPatience = 10 * time.Minute
	drainPeriod   = 2 * time.Second
)

// drain returns nil once the server is known to hold no pod that would be missed.
func (r *run) drain(ctx context.Context) error {
	told := false
	for start := time.Now(); ; _ = hetznerapi.Sleep(ctx, drainPeriod) {
		err := r.drainOnce(ctx)
		if err == nil || isRefusal(err) || time.Since(start) >= drainPatience {
			return err
		}
		if !told {
			fmt.Fprintf(r.opts.Progress, "Draining, for up to %s: %v\n", drainPatience, err)
			told = true
		}
	}
}

// drainOnce asks the cluster itself for the Node. A watch that has fallen behind would not show that it has joined.
func (r *run) drainOnce(ctx context.Context) error {
	nodes, err := r.opts.Cluster.Nodes.List(ctx, metav1.ListOptions{})
	if err != nil {
		return fmt.Errorf("list Nodes: %w", err)
	}
	node, joined := lo.Find(nodes.Items, func(n corev1.Node) bool { return r.nodes.isOn(&n, r.order.last.Server) })
	if !joined {
		return nil
	}
	r.node, r.result.Node = &node, node.Name
	if err := cordon(ctx, r.opts.Cluster, r.node); err != nil {
		return err
	}
	if err := r.evict(ctx, r.node.Name); err != nil {
		return err
	}
	r.reach(Drained, "")
	return nil
}

// evict asks for the eviction of each pod, which respects disruption budgets. It fails while one is left.
func (r *run) evict(ctx context.Context, node string) (left error) {
	onNode := fields.OneTermEqualSelector("spec.nodeName", node).String()
	list, err := r.opts.Cluster.Pods("").List(ctx, metav1.ListOptions{FieldSelector: onNode})
	if err != nil {
		return fmt.Errorf("list the pods of Node %s: %w", node, err)
	}
	pods := slices.DeleteFunc(list.Items, func(p corev1.Pod) bool { return p.Spec.NodeName != node || !mustMove(p) })
	if r.toEvict == nil {
		r.toEvict = sets.New(lo.Map(pods, func(p corev1.Pod, _ int) types.UID { return p.UID })...)
	}
	for _, pod := range pods {
		if !r.toEvict.Has(pod.UID) {
			continue
		}
		if pod.DeletionTimestamp == nil {
			eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}}
			err := r.opts.Cluster.Evict(ctx, eviction)
			if err != nil && !apierrors.IsNotFound(err) {
				left = fmt.Errorf("evict pod %s/%s: %w", pod.Namespace, pod.Name, err)
			}
		}
		if left == nil {
			left = fmt.Errorf("pod %s/%s is still stopping", pod.Namespace, pod.Name)
		}
	}
	return left
}

// mustMove is false for a pod that belongs to its Node or has ended. It is also false once a pod's
// grace period is over, since a kubelet that does not work never confirms the end.
func mustMove(pod corev1.Pod) bool {
	owner := metav1.GetControllerOf(&pod)
	_, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
	ended := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed ||
		pod.DeletionTimestamp != nil && pod.DeletionTimestamp.Time.Before(time.Now())
	return !mirror && !ended && (owner == nil || owner.Kind != "DaemonSet")
}
