package try

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/resolve"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview"
)

// settleTime is how long a Ready Node may take to match its template. The CSI driver registers only once its pod runs.
const settleTime = 2 * time.Minute

// run is a trial under way.
type run struct {
	*Trial
	result *Result
	start  time.Time
	order  *order
	nodes  nodeWatch
	// node is nil until the server has one.
	node *corev1.Node
	// toEvict are the pods that the Node had once it was cordoned. One that tolerates a cordon may come back for ever.
	toEvict sets.Set[types.UID]
}

// Run buys the server, follows it, and removes it. The end of ctx cuts the following short, but not the removal.
func (t *Trial) Run(ctx context.Context) *Result {
	r, done := &run{Trial: t, result: t.newResult()}, make(chan struct{})
	defer close(done)
	if err := r.begin(ctx, done); err != nil {
		r.result.Outcome, r.result.Error = NotDelivered, err.Error()
		return r.result
	}
	outcome, err := r.follow(ctx)
	r.order.stop()
	r.noteServer()
	r.result.Outcome = outcome
	if err != nil {
		r.result.Error = err.Error()
	}
	if outcome == NotJoined {
		r.result.LikelyCauses = r.likelyCauses()
	}
	if outcome == Interrupted && !r.keeps() {
		fmt.Fprintln(t.opts.Progress, "Interrupted. Cleaning up; please wait.")
	}
	r.finish(context.WithoutCancel(ctx))
	return r.result
}

func (r *run) begin(ctx context.Context, done <-chan struct{}) (err error) {
	if r.opts.Cluster != nil {
		if err := r.nodes.start(ctx, r.opts.Cluster, done); err != nil {
			return err
		}
	}
	r.start = time.Now()
	r.order, err = r.placeOrder(ctx)
	return err
}

// follow looks at the server and its Node each second, and at once when a Node appears.
func (r *run) follow(ctx context.Context) (Outcome, error) {
	for ctx.Err() == nil {
		if err := r.order.check(); err != nil {
			return NotDelivered, err
		}
		r.noteServer()
		err := r.noteNode(ctx)
		if outcome := r.outcome(); outcome != "" {
			return outcome, err
		}
		if isRefusal(err) {
			return Aborted, err
		}
		select {
		case <-ctx.Done():
		case <-time.After(time.Second):
		case <-r.nodes.added:
		}
	}
	return Interrupted, nil
}

// outcome is empty while there is something to wait for.
func (r *run) outcome() Outcome {
	ready, _ := r.result.reached(Ready)
	_, isRunning := r.result.reached(Running)
	_, isAttached := r.result.reached(Attached)
	elapsed, compared := time.Since(r.start), r.result.Comparison
	switch overdue := elapsed >= r.opts.Timeout; {
	case r.opts.Cluster == nil && isRunning && (isAttached || r.spec.Network == nil):
		return OnlyRunning
	case compared == nil && overdue:
		return NotJoined
	case compared == nil, compared.maySettle() && !overdue && elapsed < ready+settleTime:
		return ""
	case compared.matches():
		return Passed
	}
	return Differs
}

func (r *run) noteServer() {
	in := r.order.last
	if !in.Server.Exists() {
		return
	}
	r.result.Server = describe(in.Server)
	r.reach(Created, fmt.Sprintf("%s (%d)", in.Name, in.Server.ID))
	if in.Server.Attached && r.spec.Network != nil {
		r.reach(Attached, "network "+r.spec.Network.Name)
	}
	if in.Phase == instance.Running {
		r.reach(Running, r.result.Server.Address)
	}
}

// noteNode cordons the Node before anything else, since pods that land on it would have to move again.
func (r *run) noteNode(ctx context.Context) error {
	node := r.nodes.nodeOf(r.order.last.Server)
	if node == nil {
		return nil
	}
	r.node, r.result.Node = node, node.Name
	if err := cordon(ctx, r.opts.Cluster, node); err != nil {
		return err
	}
	r.reach(Running, r.result.Server.Address)
	r.reach(Registered, node.Name+", now cordoned")
	if node.Spec.ProviderID == "" {
		return nil
	}
	r.reach(ProviderIDSet, node.Spec.ProviderID)
	if !kubeview.NewNode(node, r.opts.Transient).Ready {
		return nil
	}
	_, wasReady := r.result.reached(Ready)
	r.reach(Ready, "")
	drivers, err := csiDriversOf(ctx, r.opts.Cluster, node.Name)
	if err != nil {
		return err
	}
	r.result.Comparison = r.compare(drivers)
	if !wasReady && r.result.Comparison.maySettle() {
		left := min(settleTime, r.opts.Timeout-time.Since(r.start)).Round(time.Second)
		fmt.Fprintf(r.opts.Progress, "The Node differs from the template. Giving it up to %s to settle.\n", left)
	}
	return nil
}

// reach notes a step, unless it has been reached before.
func (r *run) reach(name StepName, detail string) {
	if _, before := r.result.reached(name); !before {
		step := Step{Name: name, Seconds: int(time.Since(r.start).Round(time.Second).Seconds()), Detail: detail}
		r.result.Steps = append(r.result.Steps, step)
		fmt.Fprintln(r.opts.Progress, step)
	}
}

func (t *Trial) newResult() *Result {
	result := &Result{
		Pool: t.spec.Pool.Name, ServerType: t.spec.ServerType, Location: t.spec.Location,
		Image: resolve.NameOf(t.spec.Image), Steps: []Step{},
		hasKeys: len(t.spec.SSHKeys) > 0, cleanup: fmt.Sprintf("hetzner-autoscaler cleanup %s --pool=%s --trials --yes",
			t.identity.CleanupFlag(), t.spec.Pool.Name),
	}
	if price, err := t.config.PriceOf(t.spec); err == nil {
		result.HourlyCost, result.Currency = price.Hourly, t.config.Prices.Currency
	}
	return result
}
