package watch

import (
	"context"
	"math"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metainternal "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"
)

const (
	// pageSize bounds how many whole objects are in memory at once.
	pageSize = 100
	// pageTimeout is the API server's own limit for a request.
	pageTimeout = time.Minute
)

// source lists and watches one kind of object.
type source struct {
	list  func(context.Context, metav1.ListOptions) (runtime.Object, error)
	watch func(context.Context, metav1.ListOptions) (apiwatch.Interface, error)
}

type typedClient[List runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (List, error)
	Watch(context.Context, metav1.ListOptions) (apiwatch.Interface, error)
}

func sourceOf[List runtime.Object](client typedClient[List]) source {
	list := func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
		return client.List(ctx, opts)
	}
	return source{list, client.Watch}
}

// entry is a trimmed object, with just enough of a runtime.Object for a list to hold it.
type entry[V any] struct {
	name    cache.ObjectName
	version string
	value   V
}

func (*entry[V]) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }

// DeepCopyObject has nothing to copy, since an entry never changes.
func (e *entry[V]) DeepCopyObject() runtime.Object { return e }

func (e *entry[V]) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Namespace: e.name.Namespace, Name: e.name.Name, ResourceVersion: e.version}
}

// pagedListWatch has a reflector start from a list. It would otherwise ask for
// a stream, and where the API server has none, fall back to a list anyway.
type pagedListWatch struct{ *cache.ListWatch }

func (pagedListWatch) IsWatchListSemanticsUnSupported() bool { return true }

// watchAlone has a reflector write straight to the feed: an informer would keep a second
// index of every object, and two queues. The function that it returns runs it until ctx ends.
func (f *feed[O, V]) watchAlone(ctx context.Context) func() {
	var kind O
	listWatch := pagedListWatch{&cache.ListWatch{ListWithContextFunc: f.listTrimmed, WatchFuncWithContext: f.openWatch}}
	store := &feedStore[O, V]{feed: f}
	f.synced = store.listed.Load
	reflector := cache.NewReflectorWithOptions(listWatch, kind, store, cache.ReflectorOptions{TypeDescription: f.kind})
	// These are an informer's pauses, so the next try comes within a minute.
	pause := wait.Backoff{Duration: 800 * time.Millisecond, Factor: 2, Jitter: 1, Cap: 30 * time.Second, Steps: math.MaxInt}.DelayWithReset(clock.RealClock{}, 2*time.Minute)
	return func() {
		_ = pause.Until(ctx, true, true, func(ctx context.Context) (done bool, _ error) { // It ends only with ctx.
			if err := reflector.ListAndWatchWithContext(ctx); err != nil {
				f.failed(ctx, err)
			}
			return false, nil
		})
	}
}

// feedStore implements cache.ReflectorStore.
type feedStore[O object, V any] struct {
	feed   *feed[O, V]
	listed atomic.Bool
}

func (s *feedStore[O, V]) Add(obj any) error { return s.Update(obj) }

func (s *feedStore[O, V]) Update(obj any) error {
	s.feed.OnAdd(obj, false)
	return nil
}

func (s *feedStore[O, V]) Delete(obj any) error {
	s.feed.OnDelete(obj)
	return nil
}

func (s *feedStore[O, V]) Replace(list []any, _ string) error {
	listed := make(map[cache.ObjectName]bool, len(list))
	for _, obj := range list {
		s.feed.OnAdd(obj, false)
		listed[s.feed.entryOf(obj).name] = true
	}
	s.feed.keepOnly(listed)
	s.listed.Store(true)
	return nil
}

func (*feedStore[O, V]) Resync() error { return nil }

// listTrimmed trims each page before it asks for the next. A reflector would
// hold all pages whole, and with its options the API server sends only one.
func (f *feed[O, V]) listTrimmed(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	all := &metainternal.List{}
	for {
		err := f.appendPage(ctx, all)
		if err != nil || all.Continue == "" {
			return all, err
		}
	}
}

func (f *feed[O, V]) appendPage(ctx context.Context, all *metainternal.List) error {
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	page, err := f.source.list(ctx, metav1.ListOptions{Limit: pageSize, Continue: all.Continue})
	if err != nil {
		return err
	}
	position, err := meta.ListAccessor(page)
	if err != nil {
		return err
	}
	all.ResourceVersion = position.GetResourceVersion()
	all.Continue = position.GetContinue()
	return meta.EachListItem(page, func(obj runtime.Object) error {
		all.Items = append(all.Items, f.entryOf(obj))
		return nil
	})
}

func (f *feed[O, V]) openWatch(ctx context.Context, opts metav1.ListOptions) (apiwatch.Interface, error) {
	opened, err := f.source.watch(ctx, opts)
	if err != nil {
		f.failed(ctx, err) // A reflector tries some errors again without a word.
		return nil, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.watch = opened
	return opened, nil
}

// reconnect ends the feed's own watch, if it has one. The reflector then opens another.
func (f *feed[O, V]) reconnect() {
	f.mu.Lock()
	opened := f.watch
	f.mu.Unlock()
	if opened != nil {
		opened.Stop()
	}
}
