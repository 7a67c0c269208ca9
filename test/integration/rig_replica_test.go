package integration_test

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/test/harness/standin"
)

const (
	// leaseDuration is the least time between one leader's last call and the next one's first.
	leaseDuration = 15 * time.Second
	// lastWrite is how long after the autoscaler's last call a replica may still write.
	lastWrite    = 25 * time.Second
	grpcDeadline = standin.GRPCTimeout
)

// replica returns a second rig on the same project, with a copy of the variables.
// It is not built yet, and has the plain transport.
func (r *rig) replica() *rig {
	other := &rig{t: r.t, cloud: r.cloud, transport: r.cloud, env: maps.Clone(r.env), nodes: r.nodes}
	other.compiledIn, other.watches, other.flags, other.cluster = r.compiledIn, r.watches, r.flags, r.kube()
	other.logAt(10)
	r.t.Cleanup(other.stop)
	return other
}

// standby builds a replica that the autoscaler has not called yet.
func (r *rig) standby() *rig {
	r.t.Helper()
	other := r.replica()
	other.showLogOnFailure()
	require.NoError(r.t, other.build(r.nodes...))
	return other
}

// scaleDown deletes servers of web as the autoscaler does drained Nodes over gRPC: all at once, in a call each.
func (r *rig) scaleDown(servers ...int64) (errs []error) {
	group, results := r.group("web"), make([]error, len(servers))
	var calls sync.WaitGroup
	for i, server := range servers {
		calls.Go(func() {
			ctx, cancel := context.WithTimeout(r.ctx, grpcDeadline)
			defer cancel()
			results[i] = group.DeleteNodes(ctx, []*corev1.Node{nodeOf(server)})
		})
	}
	calls.Wait()
	return slices.DeleteFunc(results, func(err error) bool { return err == nil })
}

// writeLog holds when one replica sent its writes.
type writeLog struct {
	mu   sync.Mutex
	sent []time.Time
}

// logWrites takes effect at the next build.
func (r *rig) logWrites() *writeLog {
	log, next := &writeLog{}, r.transport
	r.transport = roundTripper(func(req *http.Request) (*http.Response, error) {
		if req.Method != http.MethodGet {
			log.mu.Lock()
			log.sent = append(log.sent, time.Now())
			log.mu.Unlock()
		}
		return next.RoundTrip(req)
	})
	return log
}

// since counts the writes that were sent at or after a time.
func (l *writeLog) since(start time.Time) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	before, _ := slices.BinarySearchFunc(l.sent, start, time.Time.Compare)
	return len(l.sent) - before
}
