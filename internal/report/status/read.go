package status

import (
	"context"
	"net/http"
	"slices"

	"github.com/samber/lo"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/resolve"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hetznerapi"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/project"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/wording"
)

// Read reads the project from the API. It fails for a configuration that would not start.
func Read(
	ctx context.Context, source config.Source, transport http.RoundTripper, seen project.Cluster,
) (*Status, error) {
	// UsesOurExpander leaves out the notices about the expander. Only validate gives those.
	resolver, loaded := resolve.Load(ctx, source, resolve.Options{
		Client: hetznerapi.Options{Transport: transport}, UsesOurExpander: true,
	})
	if err := loaded.Problems.Err(false); err != nil {
		return nil, err
	}
	reading, err := project.Read(ctx, resolver, loaded.Resolved, seen)
	if err != nil {
		return nil, err
	}
	status := Of(reading.World(), nil, resolver.API.Budget)
	status.Problems = append(status.Problems, slices.Concat(loaded.Problems, reading.Notices)...)
	if others := status.UnknownPools; len(others) > 0 && len(source.Nodes) == 0 && len(loaded.Resolved.Pools) > 0 {
		status.UnknownPools = []Server{} // The provider may well have their pools in its flags.
		status.Problems.Addf(config.Notice, "--nodes",
			"left out %s of pools that the config file does not define (%s); "+
				"give the provider's --nodes flags to see them",
			wording.Count(len(others), "server"),
			config.Listed(lo.Map(others, func(s Server, _ int) string { return s.Pool })))
	}
	NewTrialFinder(resolver.API).AddTo(ctx, status, loaded.Resolved)
	return status, nil
}
