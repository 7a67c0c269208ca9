package watch

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview/kubeapi"
)

const (
	eventSource  = "hetzner-autoscaler"
	eventTimeout = 10 * time.Second
)

// Normal records an Event on a Node, in the background. It does nothing for a
// nil Node. The reason is one word in UpperCamelCase.
func (w *Watcher) Normal(node *kubeview.Node, reason, message string) {
	w.record(node, corev1.EventTypeNormal, reason, message)
}

// Warning is Normal for an Event that needs attention.
func (w *Watcher) Warning(node *kubeview.Node, reason, message string) {
	w.record(node, corev1.EventTypeWarning, reason, message)
}

func (w *Watcher) record(node *kubeview.Node, eventType, reason, message string) {
	if w == nil || node == nil {
		return
	}
	w.recorder.Event(&corev1.ObjectReference{
		APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID,
	}, eventType, reason, message)
}

// startRecorder's recorder counts repeats in one Event, and drops what it cannot send in time.
func startRecorder(ctx context.Context, client *kubeapi.Client) record.EventRecorder {
	broadcaster := record.NewBroadcaster(record.WithContext(ctx))
	broadcaster.StartRecordingToSink(eventSink{ctx, client.Events})
	return broadcaster.NewRecorder(runtime.NewScheme(),
		corev1.EventSource{Component: eventSource}).WithLogger(klog.FromContext(ctx))
}

// eventSink is client-go's, but its requests end with the context.
type eventSink struct {
	ctx    context.Context
	events kubeapi.Resource[*corev1.Event, *corev1.EventList]
}

func (s eventSink) Create(event *corev1.Event) (*corev1.Event, error) {
	ctx, cancel := context.WithTimeout(s.ctx, eventTimeout)
	defer cancel()
	return s.events.Create(ctx, event, metav1.CreateOptions{})
}

func (s eventSink) Patch(event *corev1.Event, patch []byte) (*corev1.Event, error) {
	ctx, cancel := context.WithTimeout(s.ctx, eventTimeout)
	defer cancel()
	return s.events.Patch(ctx, event.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{})
}

func (s eventSink) Update(event *corev1.Event) (*corev1.Event, error) {
	ctx, cancel := context.WithTimeout(s.ctx, eventTimeout)
	defer cancel()
	return s.events.Update(ctx, event, metav1.UpdateOptions{})
}
