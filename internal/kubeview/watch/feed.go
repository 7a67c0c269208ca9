package watch

import (
	"context"
	"fmt"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"
)

type object interface {
	runtime.Object
	metav1.Object
}

// entry is a trimmed object, with just enough of a runtime.Object for an informer to hold it.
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

// feed holds a trimmed value V for each object of the kind O.
type feed[O object, V any] struct {
	kind string
	trim func(O) V
	// merge, if set, completes a value from the one that it replaces.
	merge  func(value, previous V, now time.Time) V
	health *health
	synced func() bool

	// events counts all that the informer delivers; changes, only what alters a value.
	events, changes atomic.Uint64

	mu      sync.Mutex
	entries map[cache.ObjectName]*entry[V]
}

func newFeed[O object, V any](kind string, trim func(O) V, health *health) *feed[O, V] {
	return &feed[O, V]{
		kind:    kind,
		trim:    trim,
		health:  health,
		synced:  func() bool { return false },
		entries: map[cache.ObjectName]*entry[V]{},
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

// entryOf trims an object, unless the view's own informer has done so. A value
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
	return lo.MapToSlice(f.entries, func(_ cache.ObjectName, e *entry[V]) V { return e.value })
}

// has reports whether the feed has this very version of an object.
func (f *feed[O, V]) has(obj O) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	e, known := f.entries[cache.MetaObjectToName(obj)]
	return known && e.version == obj.GetResourceVersion()
}
