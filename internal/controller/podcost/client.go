package podcost

import (
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

// outsideRateLimit returns a client whose requests leave another's rate limit alone. Compiled in, that
// one is the autoscaler's, and its taints and evictions would otherwise wait behind the marks.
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
