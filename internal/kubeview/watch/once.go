package watch

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview/kubeapi"
)

// Once returns the cluster as it is now, for a command. It needs only the right to list.
func Once(ctx context.Context, client *kubeapi.Client, transient contract.TransientTaints) (*kubeview.Snapshot, error) {
	trimNode := func(node *corev1.Node) kubeview.Node { return kubeview.NewNode(node, transient) }
	nodes, err := listTrimmed(ctx, client.Nodes, trimNode)
	if err != nil {
		return nil, fmt.Errorf("list Nodes: %w", err)
	}
	pods, err := listTrimmed(ctx, client.Pods(metav1.NamespaceAll), kubeview.NewPod)
	if err != nil {
		return nil, fmt.Errorf("list pods: %w", err)
	}
	budgets, err := listTrimmed(ctx, client.Budgets, kubeview.NewBudget)
	if err != nil {
		return nil, fmt.Errorf("list disruption budgets: %w", err)
	}
	volumes, err := listTrimmed(ctx, client.Volumes, kubeview.NewVolume)
	if err != nil {
		return nil, fmt.Errorf("list volumes: %w", err)
	}
	return kubeview.NewSnapshot(nodes, pods, budgets, volumes...), nil
}

func listTrimmed[O object, L kubeapi.List, V any](
	ctx context.Context, resource kubeapi.Resource[O, L], trim func(O) V,
) (values []V, err error) {
	_, err = kubeapi.Each(ctx, resource, func(object O) { values = append(values, trim(object)) })
	return values, err
}
