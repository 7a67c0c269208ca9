package kube

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
)

var (
	nodes          = corev1.SchemeGroupVersion.WithResource("nodes")
	pods           = corev1.SchemeGroupVersion.WithResource("pods")
	claims         = corev1.SchemeGroupVersion.WithResource("persistentvolumeclaims")
	volumes        = corev1.SchemeGroupVersion.WithResource("persistentvolumes")
	storageClasses = storagev1.SchemeGroupVersion.WithResource("storageclasses")
	daemonSets     = appsv1.SchemeGroupVersion.WithResource("daemonsets")
	replicaSets    = appsv1.SchemeGroupVersion.WithResource("replicasets")
	jobs           = batchv1.SchemeGroupVersion.WithResource("jobs")
	budgets        = policyv1.SchemeGroupVersion.WithResource("poddisruptionbudgets")
)

// A fake watch panics when it is full, and one step can change thousands of pods.
func init() { watch.DefaultChanSize = 5000 }

var errRefused = fmt.Errorf("dial the API server: %w", syscall.ECONNREFUSED)

// Client is one process's connection to the API server.
type Client struct {
	*fake.Clientset
	cluster *Cluster

	mu      sync.Mutex
	cut     bool
	watches map[watch.Interface]schema.GroupVersionResource
	// expired holds the resources whose next watch is refused, so that its informer lists them again.
	expired map[schema.GroupVersionResource]bool

	lastPodPatch time.Time
}

// Connect returns a new client. It may update and delete Nodes, evict pods and record Events.
func (c *Cluster) Connect() *Client {
	client := &Client{
		Clientset: fake.NewSimpleClientset(), cluster: c,
		watches: map[watch.Interface]schema.GroupVersionResource{}, expired: map[schema.GroupVersionResource]bool{},
	}
	client.PrependReactor("*", "*", client.react)
	client.PrependWatchReactor("*", client.watch)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.clients = append(c.clients, client)
	return client
}

// Cut ends the client's watches, and refuses its connections until Restore.
func (c *Client) Cut() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cut = true
	for w, resource := range c.watches {
		w.Stop()
		c.expired[resource] = true
	}
	clear(c.watches)
}

// Restore undoes Cut.
func (c *Client) Restore() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cut = false
}

// Close cuts the client off for good, as the end of its process does.
func (c *Client) Close() {
	c.Cut()
	c.cluster.mu.Lock()
	defer c.cluster.mu.Unlock()
	c.cluster.clients = slices.DeleteFunc(c.cluster.clients, func(other *Client) bool { return other == c })
}

func (c *Client) watch(action clienttesting.Action) (bool, watch.Interface, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	resource := action.GetResource()
	switch {
	case c.cut:
		return true, nil, errRefused
	case c.expired[resource]:
		delete(c.expired, resource)
		return true, nil, apierrors.NewResourceExpired("too old resource version")
	}
	w, err := c.cluster.store.Watch(resource, action.GetNamespace(), action.(clienttesting.WatchActionImpl).ListOptions)
	if err == nil {
		c.watches[w] = resource
	}
	return true, w, err
}

func (c *Client) react(action clienttesting.Action) (bool, runtime.Object, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.cut {
		return true, nil, errRefused
	}
	if action.Matches("patch", "pods") {
		c.lastPodPatch = time.Now()
	}
	answer, err := c.cluster.answer(action)
	return true, answer, err
}

func (c *Cluster) answer(action clienttesting.Action) (runtime.Object, error) {
	switch {
	case action.Matches("update", "nodes"):
		return c.replaceNode(action.(clienttesting.UpdateAction).GetObject().(*corev1.Node))
	case action.Matches("delete", "nodes"):
		c.DeleteNode(action.(clienttesting.DeleteAction).GetName())
		return nil, nil
	case action.GetSubresource() == "eviction":
		pod := action.(clienttesting.CreateAction).GetObject().(metav1.Object).GetName()
		if strings.HasPrefix(pod, daemonSet().Name+"-") {
			return nil, nil // It comes back at once.
		}
		return nil, c.Evict(pod)
	case action.Matches("patch", "pods"):
		return c.patchPod(action.(clienttesting.PatchAction))
	case action.Matches("create", "events"):
		event := action.(clienttesting.CreateAction).GetObject()
		c.record(event)
		return event, nil
	case action.Matches("patch", "events"):
		// A recorder then creates the repeated Event anew.
		name := action.(clienttesting.PatchAction).GetName()
		return nil, apierrors.NewNotFound(action.GetResource().GroupResource(), name)
	}
	_, answer, err := clienttesting.ObjectReaction(c.store)(action)
	return answer, err
}

func (c *Cluster) replaceNode(node *corev1.Node) (runtime.Object, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	n := c.node(node.Name)
	switch {
	case n == nil:
		return nil, apierrors.NewNotFound(nodes.GroupResource(), node.Name)
	case n.ResourceVersion != node.ResourceVersion:
		return nil, apierrors.NewConflict(nodes.GroupResource(), node.Name, errors.New("the object has been modified"))
	}
	c.changeNode(n, node.DeepCopyInto)
	return n.DeepCopy(), nil
}

// Event is an Event of either API group.
type Event struct {
	Time                                time.Time
	Source, Kind, Name, Reason, Message string
}

// Events returns all that clients have recorded, oldest first.
func (c *Cluster) Events() []Event {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.events)
}

func (c *Cluster) record(event runtime.Object) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch e := event.(type) {
	case *corev1.Event:
		c.events = append(c.events, Event{
			time.Now(), e.Source.Component, e.InvolvedObject.Kind, e.InvolvedObject.Name, e.Reason, e.Message,
		})
	case *eventsv1.Event:
		c.events = append(c.events, Event{
			time.Now(), e.ReportingController, e.Regarding.Kind, e.Regarding.Name, e.Reason, e.Note,
		})
	}
}

type object interface {
	runtime.Object
	metav1.Object
}

func (c *Cluster) create(resource schema.GroupVersionResource, o object) {
	c.changed(c.store.Create(resource, o, o.GetNamespace()))
}

func (c *Cluster) update(resource schema.GroupVersionResource, o object) {
	c.changed(c.store.Update(resource, o, o.GetNamespace()))
}

func (c *Cluster) delete(resource schema.GroupVersionResource, o object) {
	c.changed(c.store.Delete(resource, o.GetNamespace(), o.GetName()))
}

func (c *Cluster) changed(err error) {
	must(err)
	c.version++
	c.snapshot = nil
}

// must stops the test at a mistake in it, such as a name used twice.
func must(err error) {
	if err != nil {
		panic(err)
	}
}
