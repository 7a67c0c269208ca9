package watch

import (
	"context"

	metainternal "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview/kubeapi"
)

// follow fills a feed until ctx ends: from a shared informer, or if that is nil, from one that keeps no object whole.
func follow[O object, L kubeapi.List, V any](
	ctx context.Context, w *Watcher, f *feed[O, V], resource kubeapi.Resource[O, L], informer cache.SharedInformer,
) {
	if informer == nil {
		var kind O
		informer = cache.NewSharedInformer(trimming(resource, f), kind, 0)
		_ = informer.SetTransform(func(obj any) (any, error) { return f.entryOf(obj), nil }) // It has not started.
		defer w.running.Go(func() { informer.RunWithContext(ctx) })
	}
	// An informer that already runs refuses this. The probe then finds an outage alone.
	_ = informer.SetWatchErrorHandler(func(_ *cache.Reflector, err error) { f.failed(ctx, err) })
	subscription, err := informer.AddEventHandler(f)
	if err != nil {
		f.failed(ctx, err)
		return
	}
	f.synced = subscription.HasSynced
	context.AfterFunc(ctx, func() { _ = informer.RemoveEventHandler(subscription) }) // The handle is its own.
}

// trimming lists and watches for the view's own informers. It trims each page before it asks
// for the next: an informer transforms a list only once it holds all of it.
func trimming[O object, L kubeapi.List, V any](resource kubeapi.Resource[O, L], f *feed[O, V]) cache.ListerWatcher {
	list := func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
		all := &metainternal.List{}
		version, err := kubeapi.Each(ctx, resource, func(obj O) { all.Items = append(all.Items, f.entryOf(obj)) })
		all.ResourceVersion = version
		return all, err
	}
	watch := func(ctx context.Context, opts metav1.ListOptions) (apiwatch.Interface, error) {
		opened, err := resource.Watch(ctx, opts)
		if err != nil {
			f.failed(ctx, err) // An informer tries some errors again without a word.
		}
		return opened, err
	}
	return kubeapi.ListThenWatch(list, watch)
}
