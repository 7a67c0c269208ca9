package standin

import (
	"context"

	"github.com/stretchr/testify/require"

	hetzner "github.com/hetznerautoscaler/hetzner-autoscaler"
	"github.com/hetznerautoscaler/hetzner-autoscaler/test/scenario"
)

// deployment is the autoscaler together with a provider that it starts and stops.
type deployment struct {
	autoscaler *Autoscaler
	provider   *hetzner.CloudProvider
	setup      scenario.Setup
}

// Start is a scenario.Start. A deletion that the autoscaler loses count of fails the test.
func Start(setup scenario.Setup) scenario.Autoscaler {
	flags := StockFlags
	flags.ScaleDownDelayAfterAdd = setup.Flags.ScaleDownDelayAfterAdd
	flags.EnforceMinSize = setup.Flags.EnforceMinSize
	flags.SalvoScaleUp = setup.Flags.SalvoScaleUp
	flags.MaxDrainParallelism = setup.Flags.MaxDrainParallelism
	d := &deployment{provider: setup.NewProvider(), setup: setup}
	d.autoscaler = New(setup.Context, d.provider, Config{
		Flags: flags, Cluster: setup.Cluster, Sidecar: setup.Mode.Sidecar, Expander: setup.Mode.Expander,
		Miscounted: func(node, began, ended string) {
			setup.T.Errorf("the deletion of %s began under %s and ended under %s, so it is counted for ever",
				node, began, ended)
		},
	})
	return d
}

func (d *deployment) Loop() { _ = d.autoscaler.Loop() } // The real one only logs and counts its errors.

func (d *deployment) Provider() *hetzner.CloudProvider { return d.provider }

func (d *deployment) RestartProvider() {
	d.stopProvider()
	d.provider = d.setup.NewProvider()
	d.autoscaler.Connect(d.provider)
}

func (d *deployment) Stop() {
	d.autoscaler.Stop()
	d.stopProvider()
}

func (d *deployment) stopProvider() {
	d.autoscaler.Connect(nil)
	require.NoError(d.setup.T, d.provider.Cleanup(context.Background()))
}
