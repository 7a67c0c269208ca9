package watch

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

type object interface {
	runtime.Object
	metav1.Object
}

// feed holds a trimmed value V for each object of the kind O.
type feed[O object, V any] struct {
	kind   string
	source source
	trim   func(O) V
	// merge, if set, completes a value from the one that it replaces.
	merge  func(value, previous V, now time.Time) V
	health *health
	synced func() bool

	// events counts all that the informer delivers; changes, only what alters a value.
	events, changes atomic.Uint64

	mu      sync.Mutex
	entries map[cache.ObjectName]*entry[V]
	watch   apiwatch.Interface // the last that the feed opened itself
}

func newFeed[O object, V any](kind string, source source, trim func(O) V, health *health) *feed[O, V] {
	return &feed[O, V]{
		kind:    kind,
		source:  source,
		trim:    trim,
		health:  health,
		synced:  func() bool { return false },
		entries: map[cache.ObjectName]*entry[V]{},
	}
}

// follow subscribes to an informer at once. The function that it returns unsubscribes when ctx ends.
func (f *feed[O, V]) follow(ctx context.Context, informer cache.SharedInformer) func() {
	// An informer that already runs refuses this. The probe then finds an outage alone.
	_ = informer.SetWatchErrorHandler(func(_ *cache.Reflector, err error) { f.failed(ctx, err) })
	subscription, err := informer.AddEventHandler(f)
	if err != nil {
		f.failed(ctx, err)
		return func() {}
	}
	f.synced = subscription.HasSynced
	return func() {
		<-ctx.Done()
		_ = informer.RemoveEventHandler(subscription) // It fails only for another informer's handle.
	}
}

func (f *feed[O, V]) failed(ctx context.Context, err error) {
	if ctx.Err() == nil && !isRoutine(err) {
		f.health.fail(fmt.Errorf("cannot watch %s: %w", f.kind, err))
	}
}

// OnAdd implements cache.ResourceEventHandler, as do OnUpdate and OnDelete.
func (f *feed[O, V]) OnAdd(obj any, _ bool) {
	next := f.entryOf(obj)
	f.mu.Lock()
	defer f.mu.Unlock()
	previous, known := f.entries[next.name]
	if known && f.merge != nil {
		next = &entry[V]{next.name, next.version, f.merge(next.value, previous.value, time.Now())}
	}
	f.entries[next.name] = next
	f.events.Add(1)
	if !known || !reflect.DeepEqual(previous.value, next.value) {
		f.changes.Add(1)
	}
}

func (f *feed[O, V]) OnUpdate(_, obj any) { f.OnAdd(obj, false) }

func (f *feed[O, V]) OnDelete(obj any) {
	name, _ := cache.DeletionHandlingObjectToName(obj) // All that an informer delivers has a name.
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.entries, name)
	f.events.Add(1)
	f.changes.Add(1)
}

// keepOnly forgets the objects that a list has lacked.
func (f *feed[O, V]) keepOnly(listed map[cache.ObjectName]bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	before := len(f.entries)
	maps.DeleteFunc(f.entries, func(name cache.ObjectName, _ *entry[V]) bool { return !listed[name] })
	if len(f.entries) < before {
		f.events.Add(1)
		f.changes.Add(1)
	}
}

// entryOf trims an object, unless the feed's own list has done so. A value
// that has not changed is shared, so that a second list does not double the view.
func (f *feed[O, V]) entryOf(obj any) *entry[V] {
	if trimmed, ok := obj.(*entry[V]); ok {
		return trimmed
	}
	whole := obj.(O)
	next := &entry[V]{cache.MetaObjectToName(whole), whole.GetResourceVersion(), f.trim(whole)}
	f.mu.Lock()
	defer f.mu.Unlock()
	previous, known := f.entries[next.name]
	switch {
	case !known || !reflect.DeepEqual(previous.value, next.value):
		return next
	case previous.version == next.version:
		return previous
	}
	return &entry[V]{previous.name, next.version, previous.value}
}

func (f *feed[O, V]) values() []V {
	f.mu.Lock()
	defer f.mu.Unlock()
	values := make([]V, 0, len(f.entries))
	for _, e := range f.entries {
		values = append(values, e.value)
	}
	return values
}

// has reports whether the feed has this very version of an object.
func (f *feed[O, V]) has(obj O) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	e, known := f.entries[cache.MetaObjectToName(obj)]
	return known && e.version == obj.GetResourceVersion()
}
