package simulator_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

func control(t *testing.T, cloud *simulator.Cloud, method, path, body string) string {
	w := httptest.NewRecorder()
	cloud.ServeHTTP(w,
		httptest.NewRequestWithContext(t.Context(), method, simulator.ControlPath+path, strings.NewReader(body)))
	return fmt.Sprint(w.Code, " ", strings.TrimSpace(w.Body.String()))
}

func TestStockChangesWhileTheCloudRuns(t *testing.T) {
	simulate(t, func(t *testing.T, cloud *simulator.Cloud, client *hcloud.Client) {
		create := func(name, location string) error {
			o := order(name)
			o.Location.Name = location
			_, _, err := client.Server.Create(t.Context(), o)
			return err
		}
		require.Equal(t, "200 stock of cx23 in fsn1: 1", control(t, cloud, http.MethodPut, "stock/CX23/fsn1", "1\r\n"))
		require.NoError(t, create("a", "fsn1"))
		requireRefusal(t, create("b", "fsn1"), 412, "resource_unavailable")
		require.NoError(t, create("b", "nbg1"))

		require.Equal(t, "200 stock of cx23 in fsn1, nbg1, hel1: unlimited",
			control(t, cloud, http.MethodPut, "stock/cx23", "unlimited"))
		require.NoError(t, create("c", "fsn1"))
		require.Equal(t, 4, cloud.Requests(), "a change of stock is no API request")
	})
}

func TestBadChangeOfStockIsExplainedAndChangesNothing(t *testing.T) {
	simulate(t, func(t *testing.T, cloud *simulator.Cloud, client *hcloud.Client) {
		for _, body := range []string{"", "-1", "0.5", "none"} {
			require.Contains(t, control(t, cloud, http.MethodPut, "stock/cx23", body), "400 send how many")
		}
		for _, path := range []string{"stock/cx99", "stock/cx23/ash"} {
			require.Contains(t, control(t, cloud, http.MethodPut, path, "0"), "404 the simulator has no such type")
		}
		require.Contains(t, control(t, cloud, http.MethodPost, "stock/cx23", "0"), "404 to change stock, PUT")
		_, _, err := client.Server.Create(t.Context(), order("a"))
		require.NoError(t, err)
	})
}

func TestUSTypesCanBeOrderedWithACurrentImage(t *testing.T) {
	simulate(t, func(t *testing.T, _ *simulator.Cloud, client *hcloud.Client) {
		for name := range strings.FieldsSeq("cpx11 cpx21 cpx31 cpx41 cpx51 ccx13 ccx23 ccx33 ccx43 ccx53 ccx63") {
			for _, location := range []string{"ash", "hil"} {
				o := order(name + location)
				o.ServerType.Name, o.Location.Name, o.Image.Name = name, location, "debian-13"
				_, _, err := client.Server.Create(t.Context(), o)
				require.NoError(t, err, o.Name)
			}
		}
	})
}
