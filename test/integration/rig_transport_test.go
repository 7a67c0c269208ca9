package integration_test

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/stretchr/testify/require"
)

// These change the way between a provider and the simulator, from its next build on.

func isCreate(req *http.Request) bool {
	return req.Method == http.MethodPost && req.URL.Path == "/v1/servers"
}

// delayCreates makes each create take this long to reach the project.
func (r *rig) delayCreates(d time.Duration) {
	next := r.transport
	r.transport = roundTripper(func(req *http.Request) (*http.Response, error) {
		if d > 0 && isCreate(req) {
			select {
			case <-time.After(d):
			case <-req.Context().Done():
			}
		}
		return next.RoundTrip(req)
	})
}

// varyBootTimes gives each new server the boot time that draw returns.
func (r *rig) varyBootTimes(draw func() time.Duration) {
	var mu sync.Mutex
	next := r.transport
	r.transport = roundTripper(func(req *http.Request) (*http.Response, error) {
		if isCreate(req) {
			mu.Lock()
			r.cloud.SetBootTime(draw())
			mu.Unlock()
		}
		return next.RoundTrip(req)
	})
}

// refuseLookUpsByName is a proxy that lets no ?name= through for servers.
func (r *rig) refuseLookUpsByName() {
	next := r.transport
	r.transport = roundTripper(func(req *http.Request) (*http.Response, error) {
		if req.URL.Path == "/v1/servers" && req.URL.Query().Has("name") {
			return &http.Response{StatusCode: http.StatusForbidden, Body: http.NoBody, Request: req}, nil
		}
		return next.RoundTrip(req)
	})
}

// sixtyPercentOfTheRefill is the interval of a client that takes that much.
const sixtyPercentOfTheRefill = time.Second * 10 / 6

// shareBudget starts another client of the project, which sends a request at each interval until it is stopped.
func (r *rig) shareBudget(interval time.Duration) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, r.env["HCLOUD_ENDPOINT"]+"/ssh_keys", http.NoBody)
	require.NoError(r.t, err)
	req.Header.Set("Authorization", "Bearer neighbour")
	var client sync.WaitGroup
	client.Go(func() {
		for ticks := time.Tick(interval); ctx.Err() == nil; {
			if resp, err := r.cloud.RoundTrip(req); err == nil {
				resp.Body.Close()
			}
			select {
			case <-ticks:
			case <-ctx.Done():
			}
		}
	})
	stop = func() {
		cancel()
		client.Wait()
	}
	r.t.Cleanup(stop)
	return stop
}
