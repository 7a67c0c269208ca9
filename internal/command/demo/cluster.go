package demo

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract/providerid"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview/kubeapi"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

// cluster stands in for Kubernetes. Its lists are empty, and its Nodes and pods arrive through their watches.
type cluster struct{ nodes, pods *watch.RaceFreeFakeWatcher }

func (c cluster) client() *kubeapi.Client {
	return &kubeapi.Client{
		Nodes:   kind[corev1.Node, corev1.NodeList]{changes: c.nodes},
		Pods:    func(string) kubeapi.Pods { return kind[corev1.Pod, corev1.PodList]{changes: c.pods} },
		Volumes: kind[corev1.PersistentVolume, corev1.PersistentVolumeList]{changes: watch.NewFake()},
		Budgets: kind[policyv1.PodDisruptionBudget, policyv1.PodDisruptionBudgetList]{changes: watch.NewFake()},
		Events:  kind[corev1.Event, corev1.EventList]{},
	}
}

// kind has only the methods that the view calls.
type kind[Object, List any] struct {
	kubeapi.Resource[*Object, *List]
	changes watch.Interface
}

func (kind[_, List]) List(context.Context, metav1.ListOptions) (*List, error) { return new(List), nil }

func (k kind[_, _]) Watch(context.Context, metav1.ListOptions) (watch.Interface, error) {
	return k.changes, nil
}

func (kind[Object, _]) Create(_ context.Context, event *Object, _ metav1.CreateOptions) (*Object, error) {
	return event, nil
}

func (kind[Object, _]) Patch(
	context.Context, string, types.PatchType, []byte, metav1.PatchOptions, ...string,
) (*Object, error) {
	return new(Object), nil
}

// nodeOf returns the Node that a server registers once it runs. It has room for one pod.
func nodeOf(server simulator.Server) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: server.Name, CreationTimestamp: metav1.Now()},
		Spec:       corev1.NodeSpec{ProviderID: providerid.ForServer(server.ID)},
		Status: corev1.NodeStatus{
			Allocatable: corev1.ResourceList{corev1.ResourcePods: resource.MustParse("1")},
			Conditions:  []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}
}

// schedule puts a pod of a ReplicaSet on a Node, or moves it there.
func (c cluster) schedule(pod, node string) {
	owner := metav1.OwnerReference{Kind: "ReplicaSet", Name: "web", Controller: new(true)}
	c.pods.Modify(&corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: pod, OwnerReferences: []metav1.OwnerReference{owner}},
		Spec:       corev1.PodSpec{NodeName: node},
	})
}
