package simulator_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

func TestSnapshotIsPublishedAndWithdrawnWhileTheCloudRuns(t *testing.T) {
	simulate(t, func(t *testing.T, cloud *simulator.Cloud, client *hcloud.Client) {
		newest := func() int64 {
			images, err := client.Image.AllWithOpts(t.Context(), hcloud.ImageListOpts{
				ListOpts:     hcloud.ListOpts{LabelSelector: "os=talos"},
				Architecture: []hcloud.Architecture{"x86"}, Sort: []string{"created:desc"},
			})
			require.NoError(t, err)
			return images[0].ID
		}
		time.Sleep(time.Second)
		answer := control(t, cloud, http.MethodPost, "snapshots", "X86:os=talos\r\n")
		id := newest()
		require.Equal(t, fmt.Sprint("201 published snapshot ", id), answer)

		require.Contains(t, control(t, cloud, http.MethodDelete, fmt.Sprint("snapshots/", id), ""), "200 withdrew")
		require.EqualValues(t, simulator.SnapshotX86, newest())

		for _, spec := range []string{"os=talos", "x86:-3"} {
			require.Contains(t, control(t, cloud, http.MethodPost, "snapshots", spec), "400 write it like")
		}
		require.Contains(t, control(t, cloud, http.MethodDelete, "snapshots/114690387", ""),
			"404 the simulator has no snapshot", "it is a system image")
	})
}

func TestServerIsPoweredOffWhileTheCloudRuns(t *testing.T) {
	simulate(t, func(t *testing.T, cloud *simulator.Cloud, client *hcloud.Client) {
		created, _, err := client.Server.Create(t.Context(), order("a"))
		require.NoError(t, err)
		require.Contains(t, control(t, cloud, http.MethodPost, "servers/a/poweroff", ""), "409 a is initializing")
		require.Contains(t, control(t, cloud, http.MethodPost, "servers/b/poweroff", ""),
			"404 the simulator has no server")

		time.Sleep(bootTime)
		require.Equal(t, "200 powered off a",
			control(t, cloud, http.MethodPost, fmt.Sprintf("servers/%d/poweroff", created.Server.ID), ""))
		s, _, err := client.Server.GetByID(t.Context(), created.Server.ID)
		require.NoError(t, err)
		require.Equal(t, hcloud.ServerStatusOff, s.Status)
	})
}

func TestPrimaryIPIsAddedWhileTheCloudRuns(t *testing.T) {
	simulate(t, func(t *testing.T, cloud *simulator.Cloud, client *hcloud.Client) {
		require.Contains(t, control(t, cloud, http.MethodPost, "primary-ips", "role=egress"), "400 write a location")
		require.Equal(t, "201 added Primary IP 198.18.0.1 in hel1",
			control(t, cloud, http.MethodPost, "primary-ips", "hel1:role=egress"))
		require.Len(t, addresses(t, client, "role=egress"), 1)
	})
}
