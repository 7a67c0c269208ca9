package kubeapi

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
)

const (
	// pageSize bounds how many whole objects are in memory at once.
	pageSize = 100
	// pageTimeout is the API server's own limit for a request.
	pageTimeout = time.Minute
)

// List is a list of objects of one kind.
type List interface {
	runtime.Object
	metav1.ListInterface
}

// Each visits every object, and asks for no page until it is done with the last. It returns the list's version.
func Each[O runtime.Object, L List](ctx context.Context, resource Resource[O, L], visit func(O)) (string, error) {
	for opts := (metav1.ListOptions{Limit: pageSize}); ; {
		pageCtx, cancel := context.WithTimeout(ctx, pageTimeout)
		page, err := resource.List(pageCtx, opts)
		cancel()
		if err != nil {
			return "", err
		}
		err = meta.EachListItem(page, func(object runtime.Object) error {
			visit(object.(O))
			return nil
		})
		if opts.Continue = page.GetContinue(); err != nil || opts.Continue == "" {
			return page.GetResourceVersion(), err
		}
	}
}

// ListThenWatch has an informer start from a list. It would otherwise ask for a stream, which not every API server has.
func ListThenWatch(list cache.ListWithContextFunc, watch cache.WatchFuncWithContext) cache.ListerWatcher {
	return listFirst{&cache.ListWatch{ListWithContextFunc: list, WatchFuncWithContext: watch}}
}

type listFirst struct{ *cache.ListWatch }

func (listFirst) IsWatchListSemanticsUnSupported() bool { return true }
