// Package demo runs the real provider against the simulator, and calls it as cluster-autoscaler would.
package demo

import (
	"context"
	"encoding/base64"
	"errors"
	"io"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/klog/v2"

	hetzner "github.com/hetznerautoscaler/hetzner-autoscaler"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

const (
	bootTime     = time.Second
	scanInterval = 100 * time.Millisecond
	// speed turns ten minutes into five seconds.
	speed = 120
	// timeout ends a demo that is stuck.
	timeout = 2 * time.Minute

	clusterConfig = `{
	  "imagesForArch": {"amd64": "ubuntu-24.04", "arm64": "ubuntu-24.04"},
	  "nodeConfigs": {
	    "edge":    {"firewalls": ["edge"]},
	    "workers": {"publicIPv4": false, "fallbacks": [{"serverType": "cpx32"}], "replace": {"when": ["fallback"]}}
	  }
	}`
)

var pools = []string{"0:3:cx23:fsn1:edge", "0:10:cx33:fsn1:workers"}

// quickTimings shorten the fixed waits of a replacement.
func quickTimings() *contract.Timings {
	t := contract.Stock()
	for _, pause := range []*time.Duration{&t.TryPeriod, &t.TrySpacing, &t.ReadyTime, &t.ShowTime} {
		*pause /= speed
	}
	t.FirstHour = 0
	return &t
}

// Run plays the demo and tells it on out.
func Run(ctx context.Context, out io.Writer) error {
	cloud := simulator.New(simulator.Options{BootTime: bootTime})
	cloud.AddSampleProject()
	kubernetes := cluster{watch.NewRaceFreeFake(), watch.NewRaceFreeFake()}
	env := map[string]string{
		config.EnvEndpoint:      "http://simulator.invalid" + simulator.BasePath,
		config.EnvToken:         "demo",
		config.EnvClusterName:   "demo",
		config.EnvFirewall:      "cluster",
		config.EnvNetwork:       "k8s",
		config.EnvClusterConfig: base64.StdEncoding.EncodeToString([]byte(clusterConfig)),
	}
	ctx, cancel := context.WithTimeout(klog.NewContext(ctx, logr.Discard()), timeout)
	defer cancel()
	provider, err := hetzner.BuildHetzner(ctx, hetzner.Options{
		NodeGroupSpecs: pools, Getenv: func(name string) string { return env[name] },
		Transport: cloud, KubeClient: kubernetes.client(), Timings: quickTimings(),
	})
	if err != nil {
		return err
	}
	err = (&story{caller{provider, cloud, kubernetes, map[int64]bool{}}, out}).tell(ctx)
	return errors.Join(err, provider.Cleanup(context.WithoutCancel(ctx)))
}
