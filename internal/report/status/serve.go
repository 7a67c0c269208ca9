package status

import (
	"context"
	"net"
	"net/http"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
)

// listenPeriod is how often a taken port is tried. On the host's network, the Pod before this one may still have it.
const listenPeriod = 2 * time.Second

// Serve publishes a provider's status at an address until ctx ends. No failure ends it: scaling needs no status.
func Serve(ctx context.Context, address string, status http.Handler) {
	mux := http.NewServeMux()
	mux.Handle("GET "+Path, status)
	complaint := rate.Sometimes{Interval: time.Hour}
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := listenAndServe(ctx, address, mux); ctx.Err() == nil {
			complaint.Do(func() {
				klog.FromContext(ctx).Error(err, "The status cannot be served, and scaling goes on. "+
					"Set "+config.EnvStatusAddress+" to a free <host>:<port>, or to "+config.StatusOff)
			})
		}
	}, listenPeriod)
}

func listenAndServe(ctx context.Context, address string, handler http.Handler) error {
	port, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return err
	}
	klog.FromContext(ctx).Info("Serving the status", "address", port.Addr().String())
	server := &http.Server{Handler: handler, ReadHeaderTimeout: fetchTimeout}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	return server.Serve(port)
}
