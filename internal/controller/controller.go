// Package controller creates, finishes, labels and deletes servers. Workers take an instance from
// a queue, carry out its one next step, and report the outcome to the fleet,
// which puts it back in the queue. No worker waits for an action or a retry.
package controller

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/resolve"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/leader"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hetznerapi"
)

const (
	finishWorkers, readWorkers, cleanUpWorkers, labelWorkers = 10, 5, 2, 1
	// workers is one more than the lanes can take, so that the queue always moves.
	workers = fleet.MaxSending + finishWorkers + 2*readWorkers + cleanUpWorkers + labelWorkers + 1
)

// Queue holds the instances that a worker should look at.
type Queue = workqueue.TypedDelayingInterface[instance.Key]

// NewQueue returns a Queue. It runs until it is shut down, which Run does at its end.
func NewQueue() Queue { return workqueue.NewTypedDelayingQueue[instance.Key]() }

// Options are what a Controller works with.
type Options struct {
	Fleet    *fleet.Fleet
	Queue    Queue
	Resolver *resolve.Resolver
	Log      klog.Logger
	// CreateServer sends one create request.
	CreateServer func(context.Context, *resolve.Group, CreateRequest) (*hcloud.Server, []*hcloud.Action, error)
	// ResolveAgain asks for a config whose names have been looked up anew.
	ResolveAgain func()
	// DeleteFailed counts a deletion that the API did not accept.
	DeleteFailed func(pool string)
}

// Controller carries out what the fleet's state calls for.
type Controller struct {
	Options
	api      *hetznerapi.Client
	poller   *hetznerapi.Poller
	lanes    map[Kind]*lane
	refusals refusals
	placer   *placer
	// booking lets one order at a time choose its address.
	booking sync.Mutex
}

// New returns a Controller, which works while Run runs.
func New(opts Options) *Controller {
	finish := newLane(finishWorkers, "")
	c := &Controller{
		Options: opts, api: opts.Resolver.API, poller: hetznerapi.NewPoller(opts.Resolver.API),
		lanes: map[Kind]*lane{
			Create: newLane(fleet.MaxSending, ""), Attach: finish, PowerOn: finish,
			LookUp:  newLane(readWorkers, "Cannot tell yet whether a server was created; still trying"),
			Read:    newLane(readWorkers, "Cannot read a server; still trying"),
			Label:   newLane(labelWorkers, "Could not label a server; it counts all the same; still trying"),
			Discard: newLane(cleanUpWorkers, "Could not clean up a server, which is billed meanwhile; still trying"),
		},
		refusals: refusals{byKey: map[instance.Key]refusal{}},
	}
	c.placer = &placer{Controller: c, reading: make(chan struct{}, 1), foreign: map[int64]int{}}
	return c
}

// Run works until ctx ends.
func (c *Controller) Run(ctx context.Context) {
	var running sync.WaitGroup
	running.Go(func() { c.poller.Run(ctx) })
	running.Go(func() { c.watchAddresses(ctx) })
	running.Go(func() { wait.Until(c.Fleet.Dispatch, time.Minute, ctx.Done()) }) // Nothing else wakes a standby.
	for range workers {
		running.Go(func() {
			for key, closed := c.Queue.Get(); !closed; key, closed = c.Queue.Get() {
				if ctx.Err() == nil {
					c.reconcile(ctx, key)
				}
				c.Queue.Done(key)
			}
		})
	}
	<-ctx.Done()
	c.Queue.ShutDown()
	running.Wait()
}

func (c *Controller) reconcile(ctx context.Context, key instance.Key) {
	in, spec := c.Fleet.Get(key)
	c.follow(in, spec)
	step := nextStep(in, spec, time.Now())
	switch {
	case !step.Until.IsZero():
		c.Queue.AddAfter(key, time.Until(step.Until))
	case in.Phase == instance.Queued:
		c.Fleet.Dispatch()
	case step.Kind == Wait:
		c.refusals.forget(key)
	case step.Kind == Create || c.mayTake(step.Kind):
		c.take(ctx, step.Kind, in, spec)
	case c.Fleet.MayWrite():
		c.Queue.AddAfter(key, time.Second) // The Nodes are about to be shown.
	default: // The gate wakes the instance when it opens. Until then it costs nothing.
		c.poller.Forget(uint64(key))
	}
}

// mayTake holds back the steps that would be wrong for a server that has joined.
func (c *Controller) mayTake(kind Kind) bool {
	phase := c.Fleet.Standing().Phase
	if kind == PowerOn || kind == Discard {
		return phase == leader.Leading
	}
	return phase.MayWrite()
}

func actionsOf(actions ...*hcloud.Action) (plain []instance.Action) {
	for _, a := range actions {
		plain = append(plain, instance.Action{
			ID: a.ID, Attaches: a.Command == hetznerapi.CommandAttach, Starts: a.Command == hetznerapi.CommandStart,
		})
	}
	return plain
}

// follow keeps the poller on the actions that an instance waits for.
func (c *Controller) follow(in instance.Instance, spec *resolve.Group) {
	if len(in.Actions) == 0 {
		c.poller.Forget(uint64(in.Key))
		return
	}
	ids := lo.Map(in.Actions, func(action instance.Action, _ int) int64 { return action.ID })
	c.poller.Follow(uint64(in.Key), ids, paceOf(in), func(err error) {
		ended := instance.ActionsEnded{First: in.Actions[0].ID, Lost: errors.Is(err, hetznerapi.ErrLost)}
		if err != nil && !ended.Lost {
			ended.Failure = failureOf(hetznerapi.Redact(err, spec.Pool.UserData, c.api.Token()))
		}
		c.Fleet.Report(in.Key, ended)
	})
}

func (c *Controller) take(ctx context.Context, kind Kind, in instance.Instance, spec *resolve.Group) {
	lane := c.lanes[kind]
	// The fleet paces creates, and gives each a few attempts only.
	if pause := lane.enter(in, kind != Create && in.Retry.Attempts > 0); pause > 0 {
		c.Queue.AddAfter(in.Key, pause)
		return
	}
	outcome, err := c.perform(ctx, kind, in, spec)
	if outcome == nil && err != nil && !hetznerapi.WasWithdrawn(ctx, err) {
		lane.complaints.Do(func() { c.Log.Error(err, lane.complaint, "group", in.Group, "server", in.Name) })
		outcome = instance.StepFailed{Retry: again(in.Retry, err)}
	}
	if outcome != nil {
		c.Fleet.Report(in.Key, outcome)
	}
	lane.leave(in, err)
}

// perform returns what a step has made of the instance. After an error without an outcome, the step is tried again.
func (c *Controller) perform(
	ctx context.Context, kind Kind, in instance.Instance, spec *resolve.Group,
) (outcome instance.Event, err error) {
	// The request may wait long for the budget, so the step is decided once more as it leaves.
	guarded := hetznerapi.OnlyIf(ctx, func() bool {
		in, spec := c.Fleet.Get(in.Key)
		return c.mayTake(kind) && nextStep(in, spec, time.Now()).Kind == kind
	})
	switch kind {
	case Create:
		return c.create(ctx, in, spec), nil
	case LookUp:
		return c.lookUp(guarded, in, spec)
	case Attach, PowerOn:
		return c.finish(guarded, kind, in, spec)
	case Label:
		return c.label(hetznerapi.InBackground(guarded), in)
	case Discard:
		return c.discard(hetznerapi.InBackground(guarded), in)
	default:
		_, err = c.Read(guarded, in)
		return nil, err
	}
}
