package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview/kubeapi"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/wording"
)

// replicas returns the Pods of the first namespace that has any that match.
func (c *Cluster) replicas(ctx context.Context, match func(replica) bool) (found []replica, _ error) {
	namespaces := []string{c.Namespace}
	if c.Namespace == "" {
		own := cmp.Or(c.ownNamespace, metav1.NamespaceSystem)
		namespaces = slices.Compact([]string{own, metav1.NamespaceSystem, metav1.NamespaceAll})
	}
	var refusal error
	for _, namespace := range namespaces {
		_, err := kubeapi.Each(ctx, c.Client.Pods(namespace), func(pod *corev1.Pod) {
			if r := replicaOf(pod); c.Pod == pod.Name || c.Pod == "" && match(r) {
				found = append(found, r)
			}
		})
		switch {
		case apierrors.IsForbidden(err):
			refusal = cmp.Or(refusal, err)
		case err != nil || len(found) > 0:
			return found, err
		}
	}
	missing := "found no Pod with the provider; name it with --namespace and --pod"
	if c.Pod != "" {
		missing = fmt.Sprintf("found no Pod %q; check --namespace and --pod", c.Pod)
	}
	return nil, errors.Join(errors.New(missing), refusal)
}

// mayLead returns the running replicas that hold their Lease. If none is known to, any that runs may lead:
// the election may be off, or take place in another Pod.
func (c *Cluster) mayLead(ctx context.Context, match func(replica) bool) ([]replica, error) {
	all, err := c.replicas(ctx, match)
	if err != nil {
		return nil, err
	}
	running := lo.Filter(all, func(r replica, _ int) bool { return r.Status.Phase == corev1.PodRunning })
	holders := lo.Filter(running, func(r replica, _ int) bool { return c.holdsLease(ctx, r) })
	switch {
	case len(holders) > 0:
		return holders, nil
	case len(running) > 0:
		return running, nil
	}
	phases := lo.Map(all, func(r replica, _ int) string { return fmt.Sprintf("%s is %s", r, r.Status.Phase) })
	return nil, fmt.Errorf("the provider does not run: Pod %s; see kubectl describe pod, and its log",
		wording.Some(phases))
}

func (c *Cluster) holdsLease(ctx context.Context, r replica) bool {
	if r.autoscaler == nil {
		return false
	}
	namespace, name := r.lease()
	lease, err := c.Client.Leases(namespace).Get(ctx, name, metav1.GetOptions{})
	return err == nil && lease.Spec.HolderIdentity != nil && *lease.Spec.HolderIdentity == r.hostname()
}

// TakeAutoscalerFlags sets flags to the values that the leading autoscaler has.
func (c *Cluster) TakeAutoscalerFlags(ctx context.Context, flags *pflag.FlagSet) error {
	leaders, err := c.mayLead(ctx, func(r replica) bool { return r.autoscaler != nil })
	if err != nil {
		return c.blame(err)
	}
	leaders[0].autoscaler.parse(flags)
	return nil
}
