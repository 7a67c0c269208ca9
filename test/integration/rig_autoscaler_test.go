package integration_test

import (
	"testing/synctest"
	"time"

	"github.com/hetznerautoscaler/hetzner-autoscaler/test/harness/kube"
	"github.com/hetznerautoscaler/hetzner-autoscaler/test/harness/standin"
)

var stockOptions = standin.StockOptions

// kube returns the cluster that the project's servers join. It moves on only in run.
func (r *rig) kube() *kube.Cluster {
	if r.cluster == nil {
		r.cluster = kube.New(r.cloud)
	}
	return r.cluster
}

// awaitNodes lets the running servers become Ready Nodes, while no autoscaler looks.
func (r *rig) awaitNodes() {
	for range 4 {
		r.kube().Step()
		time.Sleep(scanInterval)
	}
	r.kube().Step()
}

// autoscaler returns the stand-in that calls this provider. It starts with its first use, and stops with the provider.
func (r *rig) autoscaler() *standin.Autoscaler {
	if r.standIn == nil {
		r.standIn = standin.New(r.ctx, r.CloudProvider, standin.Config{
			Flags: r.flags, Cluster: r.kube(), Sidecar: !r.compiledIn,
			Expander: r.options.Expander, Observer: r.observer,
			Miscounted: func(node, began, ended string) {
				r.t.Errorf("the deletion of %s began under %s and ended under %s, so it is counted for ever",
					node, began, ended)
			},
		})
	}
	return r.standIn
}

func (r *rig) stopAutoscaler() {
	if r.standIn != nil {
		r.standIn.Stop()
		r.standIn = nil
	}
}

// loop moves the cluster on, and has the autoscaler scan it.
func (r *rig) loop() error {
	r.kube().Step()
	synctest.Wait() // The provider's watches have delivered.
	r.autoscaler().Flags = r.flags
	return r.autoscaler().Loop()
}

// run lets time pass, with a loop at the end of every scan interval.
func (r *rig) run(d time.Duration) {
	next := time.Now()
	for range d / scanInterval {
		next = next.Add(scanInterval)
		time.Sleep(time.Until(next))
		_ = r.loop() // The autoscaler only logs it.
	}
}

// node returns the Node of a server, or nil.
func (r *rig) node(server int64) *kube.Node {
	for _, n := range r.kube().Snapshot().Nodes {
		if n.Server == server {
			return n
		}
	}
	return nil
}

func (r *rig) isRetiring(server int64) bool {
	g := r.NodeGroupForNode(madeUpNodes(server)[0])
	return g != nil && g.ID() == retiring
}
