package cleanup_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/command/cleanup"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hetznerapi"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

const deleteRoute = "DELETE /servers/{id}"

var prod = &cleanup.Selection{Cluster: "prod"}

type project struct {
	*simulator.Cloud
	t   *testing.T
	api *hetznerapi.Client
}

func inProject(t *testing.T, test func(*testing.T, project)) {
	synctest.Test(t, func(t *testing.T) {
		cloud := simulator.New(simulator.Options{BootTime: 2 * time.Minute, Latency: 100 * time.Millisecond})
		api := hetznerapi.New(hetznerapi.Options{
			Endpoint: "http://simulator.invalid/v1", Token: "t0k3n", Transport: cloud,
		})
		test(t, project{cloud, t, api})
	})
}

func member(cluster, pool string) map[string]string {
	return map[string]string{config.ClusterLabel: cluster, config.PoolLabel: pool}
}

func (p project) add(name string, labels map[string]string) int64 {
	return p.AddServer(simulator.Server{Name: name, Labels: labels})
}

func (p project) survey(selection *cleanup.Selection) *cleanup.Survey {
	survey, err := cleanup.Read(p.t.Context(), p.api, selection)
	require.NoError(p.t, err)
	return survey
}

func (p project) cleanUp() error { return p.survey(prod).Delete(p.t.Context(), p.api, io.Discard) }

func names(servers []simulator.Server) (all []string) {
	for _, s := range servers {
		all = append(all, s.Name)
	}
	return all
}

func TestOnlyTheSelectedServersAreDeleted(t *testing.T) {
	for want, selection := range map[string]*cleanup.Selection{
		"web db trial":          prod,
		"web trial":             {Cluster: "prod", Pools: []string{"web"}},
		"trial":                 {Cluster: "prod", TrialsOnly: true},
		"upstream orphan-trial": {},
		"":                      nil,
	} {
		inProject(t, func(t *testing.T, p project) {
			p.add("web", member("prod", "web"))
			p.add("db", member("prod", "db"))
			p.add("trial", map[string]string{config.ClusterLabel: "prod", config.TrialLabel: "web"})
			p.add("neighbour", member("staging", "web"))
			p.add("upstream", map[string]string{config.PoolLabel: "web"})
			p.add("orphan-trial", map[string]string{config.TrialLabel: "web"})
			p.add("control-plane", map[string]string{config.ClusterLabel: "prod"})
			p.add("taken-out", member("prod", ""))
			p.add("mail", nil)

			require.NoError(t, p.survey(selection).Delete(t.Context(), p.api, io.Discard))
			assert.Equal(t, want, strings.Join(names(p.Deleted()), " "))
			assert.Len(t, p.Servers(), 9-len(p.Deleted()), "it returns only when they have gone")
		})
	}
}

func TestAServerThatChangedAfterTheListIsSpared(t *testing.T) {
	inProject(t, func(t *testing.T, p project) {
		moved, kept := p.add("moved", member("prod", "web")), p.add("kept", member("prod", "web"))
		gone := p.add("gone", member("prod", "web"))
		survey := p.survey(prod)
		p.UpdateServer(moved, func(s *simulator.Server) { s.Labels[config.ClusterLabel] = "staging" })
		p.UpdateServer(kept, func(s *simulator.Server) { s.Protected = true })
		p.RemoveServer(gone)

		var progress strings.Builder
		require.NoError(t, survey.Delete(t.Context(), p.api, &progress))
		assert.Zero(t, p.Requests(deleteRoute))
		assert.Contains(t, progress.String(), "[1/3] moved: spared, as its labels have changed\n"+
			"[2/3] kept: spared, as it is protected\n[3/3] gone: deleted\n")
		assert.Contains(t, progress.String(), fmt.Sprint("disable-protection ", kept))
	})
}

func TestAServerThatAppearsMeanwhileIsReportedAndNotDeleted(t *testing.T) {
	inProject(t, func(t *testing.T, p project) {
		p.add("old", member("prod", "web"))
		survey := p.survey(prod)
		p.add("new", member("prod", "web"))
		require.ErrorContains(t, survey.Delete(t.Context(), p.api, io.Discard), "new has appeared meanwhile")
		assert.Equal(t, []string{"new"}, names(p.Servers()))
	})
}

func TestALockedServerHoldsNoOtherUpAndGoesOnceItIsFree(t *testing.T) {
	inProject(t, func(t *testing.T, p project) {
		_, _, err := p.api.CreateServer(t.Context(), hcloud.ServerCreateOpts{
			Name: "booting", Labels: member("prod", "web"), Location: &hcloud.Location{Name: "fsn1"},
			ServerType: &hcloud.ServerType{Name: "cx23"}, Image: &hcloud.Image{Name: "ubuntu-24.04"},
		})
		require.NoError(t, err)
		p.add("running", member("prod", "web"))
		require.NoError(t, p.cleanUp())
		assert.Equal(t, []string{"running", "booting"}, names(p.Deleted()))
	})
}

func TestASecondRunFinishesWhatAFaultLeft(t *testing.T) {
	for wantErr, spoil := range map[string]func(project){
		"": func(p project) {
			p.Inject(simulator.Fault{Route: deleteRoute, Times: 2, Applied: true, Drop: true})
		},
		"is still there": func(p project) {
			p.InjectAction(simulator.ActionFault{Command: "delete_server", Times: 1})
		},
		"503": func(p project) {
			p.Inject(simulator.Fault{Route: deleteRoute, Skip: 1, Status: 503})
		},
		"could not delete 1": func(p project) {
			p.Inject(simulator.Fault{Route: deleteRoute, Times: 1, Status: 400})
		},
		"may read and write; r": func(p project) {
			p.SetTokens(map[string]simulator.Access{"t0k3n": simulator.ReadOnly})
		},
	} {
		inProject(t, func(t *testing.T, p project) {
			for i := range 3 {
				p.add(fmt.Sprint("web-", i), member("prod", "web"))
			}
			spoil(p)
			if err := p.cleanUp(); wantErr == "" {
				require.NoError(t, err)
			} else {
				require.ErrorContains(t, err, wantErr)
				require.NotEmpty(t, p.Servers())
			}
			assert.Less(t, p.Requests(deleteRoute), 15, "a lasting fault is not hammered at")

			p.ClearFaults()
			p.SetTokens(nil)
			require.NoError(t, p.cleanUp())
			assert.Empty(t, p.Servers())
		})
	}
}

func TestAnInterruptStopsTheDeletionsAndSaysHowFarTheyGot(t *testing.T) {
	inProject(t, func(t *testing.T, p project) {
		for i := range 10 {
			p.add(fmt.Sprint("web-", i), member("prod", "web"))
		}
		survey := p.survey(prod)
		ctx, cancel := context.WithTimeout(t.Context(), 450*time.Millisecond)
		defer cancel()
		var progress strings.Builder
		require.ErrorContains(t, survey.Delete(ctx, p.api, &progress), "run cleanup again")
		assert.Len(t, p.Deleted(), 2)
		assert.Contains(t, progress.String(), "Deleted 2 of 10 servers")
	})
}

func TestALowRequestBudgetIsNotUsedUp(t *testing.T) {
	inProject(t, func(t *testing.T, p project) {
		for i := range 120 {
			p.add(fmt.Sprint("web-", i), member("prod", "web"))
		}
		p.SetRemaining(100)
		require.NoError(t, p.cleanUp())
		assert.Empty(t, p.Servers())
		remaining, _ := p.api.Budget()
		assert.GreaterOrEqual(t, remaining, 100)
	})
}

func TestServersAreDeletedEvenIfPricesCannotBeRead(t *testing.T) {
	inProject(t, func(t *testing.T, p project) {
		p.add("web", member("prod", "web"))
		p.Inject(simulator.Fault{Route: "GET /pricing", Status: http.StatusForbidden})
		var progress strings.Builder
		require.NoError(t, p.survey(prod).Delete(t.Context(), p.api, &progress))
		assert.Contains(t, progress.String(), "Deleted 1 of 1 server, which saves an unknown amount")
	})
}
