// Package cleanup finds the servers that a cluster has left in a project, and deletes them.
// It needs only Hetzner's API, so it works when the cluster is gone.
package cleanup

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/samber/lo"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hetznerapi"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hetznerapi/pricing"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/project"
)

// Selection says which servers are to go.
type Selection struct {
	// Cluster is the identity that they carry. The empty one selects the servers that carry none.
	Cluster config.Identity `json:"cluster"`
	// Pools is empty for all pools.
	Pools []string `json:"pools,omitempty"`
	// TrialsOnly leaves the pools' members alone.
	TrialsOnly bool `json:"trialsOnly,omitempty"`
}

// selects goes by labels alone. A nil Selection selects nothing.
func (s *Selection) selects(labels map[string]string) bool {
	pool, trial := poolOf(labels)
	return s != nil && pool != "" && config.IdentityOf(labels) == s.Cluster &&
		(len(s.Pools) == 0 || slices.Contains(s.Pools, pool)) && (trial || !s.TrialsOnly)
}

// poolOf returns the pool that a server is a member of, or else a trial of. It is empty for any other server.
func poolOf(labels map[string]string) (pool string, trial bool) {
	member, tried := labels[config.PoolLabel], labels[config.TrialLabel]
	return cmp.Or(member, tried), member == "" && tried != ""
}

// Survey is a project's servers of pools and trials, divided by a Selection.
type Survey struct {
	// Selection is nil if no cluster was named.
	Selection *Selection `json:"selection"`
	Servers   []*Server  `json:"servers"`
	// Others are the servers that are not selected, by identity.
	Others []*Cluster `json:"others"`
	// Currency is empty, and the costs are zero, if prices cannot be read.
	Currency string `json:"currency,omitempty"`
}

// Server is a selected server.
type Server struct {
	ID          int64   `json:"id"`
	Name        string  `json:"name"`
	Pool        string  `json:"pool"`
	Trial       bool    `json:"trial,omitempty"`
	ServerType  string  `json:"serverType"`
	Location    string  `json:"location"`
	MonthlyCost float64 `json:"monthlyCost"`
	Protected   bool    `json:"protected,omitempty"`
	// Outcome is empty unless the server was to be deleted.
	Outcome Outcome `json:"outcome,omitempty"`
	Error   string  `json:"error,omitempty"`
}

// Cluster sums up the servers that carry one identity, or none.
type Cluster struct {
	Identity    config.Identity `json:"identity"`
	Pools       []string        `json:"pools"`
	Servers     int             `json:"servers"`
	MonthlyCost float64         `json:"monthlyCost"`
}

// Read surveys the project. It changes nothing.
func Read(ctx context.Context, api *hetznerapi.Client, selection *Selection) (*Survey, error) {
	found, err := list(ctx, api)
	if err != nil {
		return nil, err
	}
	survey := &Survey{Selection: selection, Servers: []*Server{}, Others: []*Cluster{}}
	prices, err := api.Prices(ctx)
	if err == nil { // A lack of prices is no reason to go on paying for servers.
		survey.Currency = prices.Currency
	}
	others := map[config.Identity][]*Server{}
	for _, id := range slices.Sorted(maps.Keys(found)) {
		switch s := found[id]; {
		case s.Gone():
		case selection.selects(s.Labels):
			survey.Servers = append(survey.Servers, describe(s, prices))
		default:
			others[s.Identity()] = append(others[s.Identity()], describe(s, prices))
		}
	}
	for _, identity := range slices.Sorted(maps.Keys(others)) {
		servers := others[identity]
		pools := lo.UniqMap(servers, func(s *Server, _ int) string { return s.Pool })
		slices.Sort(pools)
		survey.Others = append(survey.Others, &Cluster{identity, pools, len(servers), monthlyCost(servers)})
	}
	return survey, nil
}

// list returns the servers of all pools and trials, by id. A selector cannot say "or", so that takes two lists.
func list(ctx context.Context, api *hetznerapi.Client) (map[int64]instance.Server, error) {
	found := map[int64]instance.Server{}
	for _, label := range []string{config.PoolLabel, config.TrialLabel} {
		servers, err := project.Servers(ctx, api, label)
		if err != nil {
			return nil, fmt.Errorf("list servers: %w", err)
		}
		for _, s := range servers {
			if pool, _ := poolOf(s.Labels); pool != "" {
				found[s.ID] = s
			}
		}
	}
	return found, nil
}

func describe(s instance.Server, prices *pricing.List) *Server {
	pool, trial := poolOf(s.Labels)
	return &Server{
		ID: s.ID, Name: s.Name, Pool: pool, Trial: trial, ServerType: s.Offer.ServerType, Location: s.Offer.Location,
		MonthlyCost: s.MonthlyCost(prices), Protected: s.Protected,
	}
}

func monthlyCost(servers []*Server) float64 {
	return lo.SumBy(servers, func(s *Server) float64 { return s.MonthlyCost })
}
