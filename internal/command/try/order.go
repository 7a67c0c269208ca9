package try

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"k8s.io/klog/v2"

	hetzner "github.com/hetznerautoscaler/hetzner-autoscaler"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/resolve"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/controller"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/event"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/replacement"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hetznerapi"
)

// The server is read often while it boots, to time its steps, and later only to notice that it has gone.
const bootingReadPeriod, runningReadPeriod = 3 * time.Second, 30 * time.Second

// order is the provider in small: a fleet with one order, and the controller that carries it out.
// Creating, placing, attaching and starting the server are thus the work of the code that scales up.
type order struct {
	fleet      *fleet.Fleet
	controller *controller.Controller
	cancel     context.CancelFunc
	running    sync.WaitGroup

	// last is the instance as the fleet last had it.
	last instance.Instance

	// These may be read once the order has stopped.

	// labels are those that the server was created with. A proxy may have changed them from the start.
	labels map[string]string
	// unanswered is when a create last got no clear answer.
	unanswered time.Time
}

func (t *Trial) placeOrder(ctx context.Context) (*order, error) {
	o, queue := &order{labels: t.spec.Pool.ServerLabels}, controller.NewQueue()
	o.fleet = fleet.New(t.config, fleet.Options{Timings: contract.Stock(), Wake: queue.Add, Emit: func(event.Event) {}})
	create := func(
		ctx context.Context, spec *resolve.Group, request controller.CreateRequest,
	) (*hcloud.Server, []*hcloud.Action, error) {
		server, actions, err := t.resolver.API.CreateServer(ctx, hetzner.CreateOpts(spec, request))
		if err == nil {
			o.labels = server.Labels
		} else if hetznerapi.ClassOf(err) == hetznerapi.Unclear {
			o.unanswered = time.Now()
		}
		return server, actions, err
	}
	o.controller = controller.New(controller.Options{
		Fleet: o.fleet, Queue: queue, Resolver: t.resolver, Log: klog.FromContext(ctx), CreateServer: create,
		ResolveAgain: func() { o.fleet.Stage(t.sameConfig()) },
		DeleteFailed: func(string) {},
	})
	o.lead()
	if err := o.fleet.Order(t.spec.ID, 1); err != nil {
		queue.ShutDown()
		return nil, err
	}
	o.fleet.VisitAll(func(in instance.Instance) { o.last = in })
	key := o.last.Key

	ctx, o.cancel = context.WithCancel(ctx)
	o.running.Go(func() { o.controller.Run(ctx) })
	o.running.Go(func() { o.drive(ctx, key) })
	return o, nil
}

// sameConfig answers a controller that wants names looked up again. What was agreed to is bought, or nothing.
func (t *Trial) sameConfig() *resolve.Config {
	same := *t.config
	same.Groups = map[string][]*resolve.Group{t.spec.Pool.Name: {new(*t.spec)}}
	return &same
}

// lead plays one loop of the autoscaler, without which a fleet does nothing.
// Its list is empty, so the fleet never learns of any server but its own.
func (o *order) lead() {
	o.fleet.Called()
	_, filesRead := o.fleet.ReadingFiles()
	filesRead()
	o.fleet.EndList(o.fleet.BeginList())
	o.fleet.Refresh(false, nil, func(fleet.State) replacement.Decisions { return replacement.Decisions{} })
}

// drive keeps the fleet leading, and reads the server in place of the provider's lists.
func (o *order) drive(ctx context.Context, key instance.Key) {
	for read := time.Now(); hetznerapi.Sleep(ctx, bootingReadPeriod) == nil; {
		o.lead()
		in, _ := o.fleet.Get(key)
		if in.Phase == instance.Booting || in.Phase == instance.Running && time.Since(read) >= runningReadPeriod {
			_, _ = o.controller.Read(ctx, in) // The next read may have more luck.
			read = time.Now()
		}
	}
}

// check brings last up to date. It fails once the order can no longer end in a running server.
func (o *order) check() error {
	in, _ := o.fleet.Get(o.last.Key)
	if in.Phase == instance.Absent {
		return fmt.Errorf("someone has changed the labels of server %s", o.last.Name)
	}
	o.last = in
	switch state := in.Phase.State(); {
	case state != instance.StateFailed && state != instance.StateDeleting:
		return nil
	case in.Failure != nil:
		return in.Failure
	}
	return errors.New("someone has deleted the server")
}

// stop returns when no more requests can leave.
func (o *order) stop() {
	o.cancel()
	o.running.Wait()
	_ = o.check() // The answer to a create may have come at the last moment.
}
