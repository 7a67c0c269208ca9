// Package clientset gives the provider its view of the cluster through
// client-go's clientset. It is a package of its own because the clientset is
// large, and a program that has none, such as serve, should not link it.
package clientset

import (
	"context"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview/kubeapi"
)

// Wrap returns a value for hetzner.Options.KubeClient, which is nil for a nil client.
//
// With a factory, the view shares its informers and leaves their objects as they
// are. Start the factory after BuildHetzner. Without one, the view has its own.
func Wrap(client kubernetes.Interface, factory informers.SharedInformerFactory) *kubeapi.Client {
	if client == nil {
		return nil
	}
	core, pods := client.CoreV1(), outsideRateLimit(client)
	wrapped := &kubeapi.Client{
		Nodes:      core.Nodes(),
		Namespaces: core.Namespaces(),
		Volumes:    core.PersistentVolumes(),
		Budgets:    client.PolicyV1().PodDisruptionBudgets(metav1.NamespaceAll),
		Events:     core.Events(metav1.NamespaceDefault),
		Pods:       func(namespace string) kubeapi.Pods { return pods.Pods(namespace) },
		CSINodes:   client.StorageV1().CSINodes(),
		Leases:     func(namespace string) kubeapi.Leases { return client.CoordinationV1().Leases(namespace) },
		Evict: func(ctx context.Context, e *policyv1.Eviction) error {
			return core.Pods(e.Namespace).EvictV1(ctx, e)
		},
	}
	if factory != nil {
		wrapped.Shared = kubeapi.Informers{
			Nodes:   factory.Core().V1().Nodes().Informer(),
			Pods:    factory.Core().V1().Pods().Informer(),
			Budgets: factory.Policy().V1().PodDisruptionBudgets().Informer(),
			Volumes: factory.Core().V1().PersistentVolumes().Informer(),
		}
	}
	return wrapped
}

// outsideRateLimit returns a client whose requests leave another's rate limit alone. Compiled in, that one
// is the autoscaler's, and its taints and evictions would otherwise wait behind the pods' deletion costs.
func outsideRateLimit(client kubernetes.Interface) typedcorev1.PodsGetter {
	if _, isLimited := client.(*kubernetes.Clientset); isLimited {
		return typedcorev1.New(unthrottled{client.CoreV1().RESTClient()})
	}
	return client.CoreV1()
}

type unthrottled struct{ rest.Interface }

func (u unthrottled) Get() *rest.Request { return u.Interface.Get().Throttle(nil) }

func (u unthrottled) Patch(kind types.PatchType) *rest.Request {
	return u.Interface.Patch(kind).Throttle(nil)
}
