// Package kubeapi is the part of the Kubernetes API that the provider uses.
//
// It stands in for client-go's clientset. Importing any part of that links and
// registers every API group, which costs serve a quarter of its memory.
package kubeapi

import (
	"cmp"
	"context"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/gentype"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
)

// Client reaches one cluster.
type Client struct {
	Nodes      Resource[*corev1.Node, *corev1.NodeList]
	Namespaces Resource[*corev1.Namespace, *corev1.NamespaceList]
	Volumes    Resource[*corev1.PersistentVolume, *corev1.PersistentVolumeList]
	// Budgets are those of all namespaces.
	Budgets Resource[*policyv1.PodDisruptionBudget, *policyv1.PodDisruptionBudgetList]
	// Events are those of the default namespace, which has the Events of Nodes.
	Events   Resource[*corev1.Event, *corev1.EventList]
	CSINodes Resource[*storagev1.CSINode, *storagev1.CSINodeList]
	Pods     func(namespace string) Pods
	Leases   func(namespace string) Leases
	Evict    func(context.Context, *policyv1.Eviction) error

	// Shared are informers that another part of the process runs. The view makes its own for each that is nil.
	Shared Informers
}

// Informers has one informer for each kind that the view follows.
type Informers struct{ Nodes, Pods, Budgets, Volumes cache.SharedInformer }

// Pods are those of one namespace, or of all.
type Pods = Resource[*corev1.Pod, *corev1.PodList]

// Leases are those of one namespace.
type Leases = Resource[*coordinationv1.Lease, *coordinationv1.LeaseList]

// Resource has the methods that all of client-go's typed clients have.
type Resource[Object, List any] interface {
	Get(ctx context.Context, name string, opts metav1.GetOptions) (Object, error)
	List(ctx context.Context, opts metav1.ListOptions) (List, error)
	Watch(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error)
	Create(ctx context.Context, object Object, opts metav1.CreateOptions) (Object, error)
	Update(ctx context.Context, object Object, opts metav1.UpdateOptions) (Object, error)
	Patch(ctx context.Context, name string, kind types.PatchType, patch []byte, opts metav1.PatchOptions,
		subresources ...string) (Object, error)
	Delete(ctx context.Context, name string, opts metav1.DeleteOptions) error
}

// New returns a client. It sends no request.
func New(config *rest.Config) (*Client, error) {
	core, coreErr := newGroup(*config, "/api", corev1.SchemeGroupVersion)
	policy, policyErr := newGroup(*config, "/apis", policyv1.SchemeGroupVersion)
	storage, storageErr := newGroup(*config, "/apis", storagev1.SchemeGroupVersion)
	coordination, coordinationErr := newGroup(*config, "/apis", coordinationv1.SchemeGroupVersion)
	if err := cmp.Or(coreErr, policyErr, storageErr, coordinationErr); err != nil {
		return nil, err
	}
	return &Client{
		Nodes:      resource[corev1.Node, corev1.NodeList](core, "nodes", ""),
		Namespaces: resource[corev1.Namespace, corev1.NamespaceList](core, "namespaces", ""),
		Volumes:    resource[corev1.PersistentVolume, corev1.PersistentVolumeList](core, "persistentvolumes", ""),
		Events:     resource[corev1.Event, corev1.EventList](core, "events", metav1.NamespaceDefault),
		Budgets: resource[policyv1.PodDisruptionBudget, policyv1.PodDisruptionBudgetList](
			policy, "poddisruptionbudgets", ""),
		Pods:     func(namespace string) Pods { return resource[corev1.Pod, corev1.PodList](core, "pods", namespace) },
		CSINodes: resource[storagev1.CSINode, storagev1.CSINodeList](storage, "csinodes", ""),
		Leases: func(namespace string) Leases {
			return resource[coordinationv1.Lease, coordinationv1.LeaseList](coordination, "leases", namespace)
		},
		Evict: func(ctx context.Context, e *policyv1.Eviction) error {
			request := core.rest.Post().Namespace(e.Namespace).Resource("pods").Name(e.Name).SubResource("eviction")
			return request.Body(e).Do(ctx).Error()
		},
	}, nil
}

// group is the connection to one API group.
type group struct {
	rest       rest.Interface
	parameters runtime.ParameterCodec
}

func newGroup(config rest.Config, path string, version schema.GroupVersion) (group, error) {
	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(
		corev1.AddToScheme, policyv1.AddToScheme, storagev1.AddToScheme, coordinationv1.AddToScheme)
	if err := kinds.AddToScheme(scheme); err != nil {
		return group{}, err
	}
	config.APIPath, config.GroupVersion = path, &version
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	client, err := rest.RESTClientFor(&config)
	return group{client, runtime.NewParameterCodec(scheme)}, err
}

type (
	object[O any] interface {
		*O
		runtime.Object
		metav1.Object
	}
	list[L any] interface {
		*L
		runtime.Object
	}
)

func resource[O, L any, Object object[O], List list[L]](g group, name, namespace string) Resource[Object, List] {
	return gentype.NewClientWithList(name, g.rest, g.parameters, namespace,
		func() Object { return new(O) }, func() List { return new(L) })
}
