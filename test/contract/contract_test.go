package contract_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
	"github.com/hetznerautoscaler/hetzner-autoscaler/test/contract"
)

type project struct {
	*simulator.Cloud
	out strings.Builder
	// writes counts the requests that could change something, and outAtFirstWrite is what had been said by then.
	writes          int
	outAtFirstWrite string
}

func (p *project) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Method != http.MethodGet {
		if p.writes++; p.writes == 1 {
			p.outAtFirstWrite = p.out.String()
		}
	}
	return p.Cloud.RoundTrip(r)
}

func (p *project) run(ctx context.Context) ([]contract.Finding, error) {
	env := map[string]string{config.EnvEndpoint: "http://simulator.invalid/v1", config.EnvToken: "t0k3n"}
	return contract.Run(ctx, contract.Options{
		Getenv:     func(name string) string { return env[name] },
		ServerType: "cx23", Location: "fsn1", Transport: p, Out: &p.out,
	})
}

// requireEmpty uses the suite's own look at the project, and stops that run before its first write.
func (p *project) requireEmpty(t *testing.T) {
	require.Empty(t, p.Servers())
	require.Empty(t, p.PrimaryIPs())
	p.ClearFaults()
	p.Inject(simulator.Fault{Route: "GET /pricing", Status: http.StatusTeapot})
	_, err := p.run(t.Context())
	require.ErrorContains(t, err, "418")
}

func inProject(t *testing.T, test func(*testing.T, *project)) {
	synctest.Test(t, func(t *testing.T) {
		opts := simulator.Options{BootTime: 20 * time.Second, Latency: 50 * time.Millisecond}
		test(t, &project{Cloud: simulator.New(opts)})
	})
}

func TestTheSimulatorKeepsTheContract(t *testing.T) {
	inProject(t, func(t *testing.T, p *project) {
		findings, err := p.run(t.Context())
		require.NoError(t, err, p.out.String())
		var checked []contract.Point
		for _, f := range findings {
			checked = append(checked, f.Point)
			assert.Equal(t, contract.Same, f.Verdict, "%s: %s", f.Name, f.Saw)
			assert.Contains(t, p.out.String(),
				fmt.Sprintf("%s\n        simulated: %s\n        saw:       %s\n", f.Name, f.Simulated, f.Saw))
		}
		assert.ElementsMatch(t, slices.Concat(contract.Assumptions, contract.LifeCycle), checked)

		var highest float64
		_, err = fmt.Sscanf(p.outAtFirstWrite, "This costs at most %f EUR", &highest)
		require.NoError(t, err, "the cost comes before anything is made")
		assert.Len(t, p.Deleted(), 2)
		assert.LessOrEqual(t, p.Bill(), highest)
		p.requireEmpty(t)
	})
}

func TestTheManualListsTheAssumptionsThatAreChecked(t *testing.T) {
	page, err := os.ReadFile("../../docs/architecture.md")
	require.NoError(t, err)
	_, section, _ := strings.Cut(string(page), "## What the simulator assumes")
	var listed []contract.Point
	for _, row := range regexp.MustCompile(`(?m)^\| (.+) \| (.+) \| Yes \|$`).FindAllStringSubmatch(section, -1) {
		listed = append(listed, contract.Point{Name: row[1], Simulated: row[2]})
	}
	assert.ElementsMatch(t, contract.Assumptions, listed)
}

func TestAProjectThatIsNotEmptyIsRefusedUntouched(t *testing.T) {
	for want, add := range map[string]func(*project){
		"has servers,":     func(p *project) { p.AddServer(simulator.Server{Name: "mail"}) },
		"has firewalls,":   func(p *project) { p.AddFirewall(0, "edge") },
		"has primary_ips,": func(p *project) { p.AddPrimaryIP(simulator.PrimaryIP{}) },
		"has images,":      func(p *project) { p.AddSnapshot(0, "x86", nil) },
		"list volumes":     func(p *project) { p.Inject(simulator.Fault{Route: "GET /volumes", Status: 503}) },
	} {
		inProject(t, func(t *testing.T, p *project) {
			add(p)
			_, err := p.run(t.Context())
			require.ErrorContains(t, err, want)
			assert.Zero(t, p.writes)
		})
	}
}

func TestAnAPIThatBehavesOtherwiseFailsTheSuite(t *testing.T) {
	for point, fault := range map[string]simulator.Fault{
		"Deleting a server during an action": {Route: "DELETE /servers/{id}", Code: "conflict"},
		"Firewalls in the create":            {Route: "POST /servers", Code: "private_net_only_server"},
		"A second create":                    {Route: "POST /servers", Skip: 1, Code: "invalid_input"},
		"A second attach": {
			Route: "POST /servers/{id}/actions/attach_to_network", Skip: 1, Code: "conflict",
		},
		"Reading or deleting a deleted": {Route: "DELETE /servers/{id}", Skip: 2, Status: 404},
	} {
		inProject(t, func(t *testing.T, p *project) {
			fault.Times = 1
			p.Inject(fault)
			_, err := p.run(t.Context())
			require.ErrorContains(t, err, "differs from the simulator: "+point)
			p.requireEmpty(t)
		})
	}
}

func TestNothingIsLeftAfterAnInterruptOrALostAnswer(t *testing.T) {
	for _, after := range []time.Duration{time.Second, 5 * time.Second, 30 * time.Second, time.Minute} {
		inProject(t, func(t *testing.T, p *project) {
			ctx, cancel := context.WithTimeout(t.Context(), after)
			defer cancel()
			_, err := p.run(ctx)
			require.ErrorContains(t, err, "the suite stopped")
			p.requireEmpty(t)
		})
	}
	inProject(t, func(t *testing.T, p *project) {
		p.Inject(simulator.Fault{Route: "POST /servers", Times: 1, Applied: true, Drop: true})
		_, err := p.run(t.Context())
		require.ErrorContains(t, err, "the suite stopped")
		assert.Len(t, p.Deleted(), 1)
		p.requireEmpty(t)
	})
}

func TestWhatSomeoneElseMakesMeanwhileIsNotCleanedUp(t *testing.T) {
	inProject(t, func(t *testing.T, p *project) {
		time.AfterFunc(10*time.Second, func() { p.AddServer(simulator.Server{Name: "mail"}) })
		_, err := p.run(t.Context())
		require.NoError(t, err)
		require.Len(t, p.Servers(), 1)
	})
}
