// Package try buys one server of a pool as a scale-up would, follows it until its Node is Ready,
// compares that Node with the pool's template, and deletes the server.
package try

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/resolve"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hetznerapi"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview/kubeapi"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview/watch"
)

// Options say what to try.
type Options struct {
	Source config.Source
	Pool   string
	// Choice is a type, a location or type:location among the pool's choices. It is empty for the first.
	Choice string
	// Image, if set, takes the place of the pool's.
	Image string
	// Timeout runs from the order until the Node is Ready. It is zero for as long as the autoscaler would wait.
	Timeout time.Duration
	// Keep leaves the server.
	Keep bool

	// Cluster is nil if the trial is to end once the server runs. Its requests must have a timeout.
	Cluster *kubeapi.Client
	// Context is the kubeconfig's name for that cluster.
	Context string
	// Transient are the autoscaler's taint flags.
	Transient contract.TransientTaints
	// Transport defaults to the network.
	Transport http.RoundTripper
	// Progress is told each step.
	Progress io.Writer
}

// Trial is a purchase that has been worked out, and not yet made.
type Trial struct {
	opts     Options
	resolver *resolve.Resolver
	// config has one pool with one group, which is spec.
	config *resolve.Config
	spec   *resolve.Group
	// identity is empty for a cluster that has neither a name nor a kubeconfig.
	identity config.Identity
	// notices are for the person who decides on the purchase.
	notices []string
}

// Prepare checks all that can be checked for free. It changes nothing.
func Prepare(ctx context.Context, opts Options) (*Trial, error) {
	resolver, loaded := resolve.Load(ctx, opts.Source, resolve.Options{
		Client: hetznerapi.Options{Transport: opts.Transport}, UsesOurExpander: true,
	})
	if err := loaded.Err(); err != nil {
		return nil, err
	}
	chosen, err := choose(loaded.Resolved, opts.Pool, opts.Choice)
	if err != nil {
		return nil, err
	}
	t := &Trial{opts: opts, resolver: resolver, identity: config.Identity(loaded.Config.ClusterName)}
	t.opts.Timeout = cmp.Or(opts.Timeout, contract.Stock().JoinTime(chosen.Pool))
	if err := t.meetCluster(ctx); err != nil {
		return nil, err
	}
	if err := t.narrow(ctx, loaded.Resolved, chosen); err != nil {
		return nil, err
	}
	memberLabels := maps.Clone(t.spec.Pool.ServerLabels)
	memberLabels[config.PoolLabel] = opts.Pool
	delete(memberLabels, config.TrialLabel)
	return t, t.addFirewallsOf(ctx, memberLabels)
}

func choose(resolved *resolve.Config, pool, choice string) (*resolve.Group, error) {
	groups := resolved.Groups[pool]
	if groups == nil {
		return nil, fmt.Errorf("there is no pool %q; the pools are: %s",
			pool, config.Listed(slices.Collect(maps.Keys(resolved.Groups))))
	}
	var offers []string
	for _, g := range groups {
		offer := g.ServerType + ":" + g.Location
		if slices.Contains([]string{"", g.ServerType, g.Location, offer}, strings.ToLower(choice)) {
			return g, nil
		}
		offers = append(offers, offer)
	}
	return nil, fmt.Errorf("--choice: pool %q has no choice %q; it has %s", pool, choice, strings.Join(offers, ", "))
}

// meetCluster makes sure that the Node could be seen, before a server is paid for.
func (t *Trial) meetCluster(ctx context.Context) (err error) {
	if t.opts.Cluster == nil {
		return nil
	}
	if _, err := t.opts.Cluster.Nodes.List(ctx, metav1.ListOptions{Limit: 1}); err != nil {
		return fmt.Errorf("context %s: list Nodes: %w", t.opts.Context, err)
	}
	if t.identity == "" {
		t.identity, err = watch.ReadIdentity(ctx, t.opts.Cluster)
	}
	return err
}

// narrow resolves a config that has only the chosen group, so that --image passes the same checks as any image.
// The server is no member, so the pool's max and the ceilings do not apply, and nothing is replaced or synced.
func (t *Trial) narrow(ctx context.Context, whole *resolve.Config, chosen *resolve.Group) error {
	pool := *chosen.Pool
	pool.Choices, pool.Sizes, pool.AutoFallbacks = []config.Choice{chosen.Choice}, nil, nil
	pool.Min, pool.Max, pool.MaxMonthlyCost = 0, 1, 0
	pool.Replace, pool.FirewallSync = config.Replace{}, ""
	if t.opts.Image != "" {
		pool.AMD64 = config.Ref{Value: t.opts.Image, Where: "--image"}
		pool.ARM64 = pool.AMD64
	}
	pool.ServerLabels = maps.Clone(pool.ServerLabels)
	delete(pool.ServerLabels, config.PoolLabel)
	pool.ServerLabels[config.TrialLabel] = pool.Name
	if t.identity != "" {
		pool.ServerLabels[config.ClusterLabel] = string(t.identity)
	}

	settings, previous := *whole.Config, *whole
	settings.Pools, settings.MaxMonthlyCost = []*config.Pool{&pool}, 0
	previous.Config = &settings
	loaded := t.resolver.Recheck(ctx, &previous, false)
	if loaded.APIErr != nil {
		return loaded.APIErr
	}
	t.config, t.spec = loaded.Resolved, loaded.Resolved.Groups[pool.Name][0]
	return t.spec.Blocked
}

// addFirewallsOf gives the server, by id, the firewalls that Hetzner applies to a member by a label selector.
// The server lacks the pool's label, and would otherwise be open where a member is not.
func (t *Trial) addFirewallsOf(ctx context.Context, memberLabels labels.Set) error {
	if pool := t.spec.Pool; !pool.PublicIPv4 && !pool.PublicIPv6 {
		return nil // Firewalls filter public interfaces only.
	}
	firewalls, err := t.resolver.API.Firewalls(ctx)
	if err != nil {
		return fmt.Errorf("list firewalls: %w", err)
	}
	for _, firewall := range firewalls {
		var onMember, onTrial bool
		for _, target := range firewall.AppliedTo {
			if target.LabelSelector == nil {
				continue
			}
			selector, err := labels.Parse(target.LabelSelector.Selector)
			if err != nil {
				return fmt.Errorf("cannot tell whether the server needs firewall %q: %w", firewall.Name, err)
			}
			onMember = onMember || selector.Matches(memberLabels)
			onTrial = onTrial || selector.Matches(labels.Set(t.spec.Pool.ServerLabels))
		}
		switch {
		case onMember == onTrial, t.spec.HasFirewall(firewall.ID):
		case onMember:
			t.spec.Firewalls = append(slices.Clip(t.spec.Firewalls), &hcloud.ServerCreateFirewall{Firewall: *firewall})
			t.noticef("Firewall %q selects the pool's members by label. This server gets it by id.", firewall.Name)
		default:
			t.noticef("Firewall %q selects this server by its labels, but no member of the pool.", firewall.Name)
		}
	}
	return nil
}

func (t *Trial) noticef(format string, args ...any) {
	t.notices = append(t.notices, fmt.Sprintf(format, args...))
}
