// Package podcost sets and removes the deletion cost of pods. It is the provider's only write to them.
//
// The marks on the pods are all its state, so a new leader carries on from them.
package podcost

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/samber/lo"
	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview/kubeapi"
)

const (
	// period is how often the marks are decided again. A pass that is not done by then gives way to the next.
	period = time.Minute
	// podsPerSecond bounds the load on the API server, and on all who watch pods. Each takes two requests.
	podsPerSecond = 5
	// failuresPerPass ends a pass that gets nowhere, as it does without the right to patch pods.
	failuresPerPass = 10
)

// Options are a Controller's ties to the rest of the provider.
type Options struct {
	// Client is nil without a view of the cluster. MayWrite is then never true.
	Client *kubeapi.Client
	// Wish returns the marks that there should be now.
	Wish func() kubeview.Marks
	// MayWrite reports whether this replica leads, and its view is current. It is asked before each write.
	MayWrite func() bool
	Log      klog.Logger
}

// Controller makes the pods' marks what they should be.
type Controller struct {
	Options
	limiter *rate.Limiter
	// failed holds the pods whose last write failed. They go last, so that they hold up no others.
	failed  map[string]bool
	failure atomic.Pointer[error]
}

// New returns a Controller that does nothing until Run.
func New(opts Options) *Controller {
	return &Controller{Options: opts, limiter: rate.NewLimiter(podsPerSecond, 1), failed: map[string]bool{}}
}

// Run makes a pass each period, until ctx ends.
func (c *Controller) Run(ctx context.Context) {
	for ticks := time.Tick(period); ; {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
		var err error // A replica that may not write cannot tell whether its last failure still holds.
		if c.MayWrite() {
			err = c.pass(ctx)
		}
		c.report(err)
	}
}

// Err returns why the last pass left a pod as it was, or nil.
func (c *Controller) Err() error {
	if err := c.failure.Load(); err != nil {
		return *err
	}
	return nil
}

func (c *Controller) report(err error) {
	if err != nil && c.Err() == nil {
		c.Log.Error(err, "Could not change the deletion cost of a pod; scaling goes on without it")
	}
	c.failure.Store(&err)
}

// pass returns the first failure.
func (c *Controller) pass(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, period)
	defer cancel()
	var failures []error
	for _, w := range c.failedLast(writesFor(c.Wish())) {
		if len(failures) == failuresPerPass || c.limiter.Wait(ctx) != nil || !c.MayWrite() {
			break
		}
		if err := c.send(ctx, w); err != nil && ctx.Err() == nil {
			c.failed[w.pod.String()] = true
			failures = append(failures, fmt.Errorf("pod %s: %w", w.pod, err))
		}
	}
	return cmp.Or(failures...)
}

// failedLast also forgets the failures of pods that need no write any more.
func (c *Controller) failedLast(writes []write) []write {
	if len(c.failed) == 0 {
		return writes
	}
	again, fresh := lo.FilterReject(writes, func(w write, _ int) bool { return c.failed[w.pod.String()] })
	c.failed = lo.SliceToMap(again, func(w write) (string, bool) { return w.pod.String(), true })
	return slices.Concat(fresh, again)
}

// send decides again from the pod as it is now. The patch names that version,
// so the API server refuses it if anyone has set a cost in between.
func (c *Controller) send(ctx context.Context, w write) error {
	pods := c.Client.Pods(w.pod.Namespace)
	pod, err := pods.Get(ctx, w.pod.Name, metav1.GetOptions{})
	if err != nil {
		return unlessOvertaken(err)
	}
	var patch struct {
		Metadata struct {
			ResourceVersion string      `json:"resourceVersion"`
			Annotations     annotations `json:"annotations"`
		} `json:"metadata"`
	}
	patch.Metadata.ResourceVersion = pod.ResourceVersion
	patch.Metadata.Annotations = changes(kubeview.MarkingOf(pod), w.mark)
	if len(patch.Metadata.Annotations) == 0 || !c.MayWrite() {
		return nil
	}
	body, _ := json.Marshal(patch) // Strings cannot fail to encode.
	_, err = pods.Patch(ctx, pod.Name, types.MergePatchType, body,
		metav1.PatchOptions{FieldManager: "hetzner-autoscaler"})
	return unlessOvertaken(err)
}

// unlessOvertaken drops the error of a pod that has gone or changed. The next pass sees what became of it.
func unlessOvertaken(err error) error {
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return err
}
