package resolve

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/samber/lo"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
)

// MaxFirewallsPerServer is Hetzner's limit. It counts those applied by a selector too.
const MaxFirewallsPerServer = 5

func (b *builder) addPool(ctx context.Context, pool *config.Pool, resources Resources) {
	for _, choice := range pool.Choices {
		b.Groups[pool.Name] = append(b.Groups[pool.Name], b.group(ctx, pool, resources, choice, b.problems))
	}
	b.addSizes(ctx, pool)
	b.addAutoFallbacks(ctx, pool)
	b.checkCeilings(pool)
	b.checkLines(pool)
	groups := b.Groups[pool.Name]
	b.checkWeights(pool, groups)
	b.checkOversized(pool, groups)
	i := slices.IndexFunc(groups, func(g *Group) bool { return g.Location != groups[0].Location })
	if i > 0 && !b.UsesOurExpander {
		b.problems.Addf(config.Notice, groups[i].Where,
			"a pod that gets a volume in %s stays Pending once that fallback has closed again; "+
				"use the provider's expander, with serve --expander-address or compiled in", groups[i].Location)
	}
}

func (b *builder) group(
	ctx context.Context, pool *config.Pool, resources Resources, choice config.Choice, problems *config.Problems,
) *Group {
	g := b.newGroup(pool, choice, resources)
	if choice.Offer == pool.Choices[0].Offer {
		g.ID = pool.Name
	}
	for _, blocker := range pool.Blockers {
		g.Blocked = errors.Join(g.Blocked, blocker)
	}
	c := &check{Group: g, problems: problems}
	if !c.size(b.Type(pool.Choices[0].ServerType)) {
		return g
	}
	c.offer(b.Types, b.locations)
	c.resources()
	if missing := b.resolver.Addresses.missing(pool.PrimaryIPs); missing != "" {
		c.blockForNowf(pool.PrimaryIPs.Where, "%s", missing)
	}
	if b.imageErr == nil {
		b.imageErr = c.image(ctx, b.resolver.images, b.imageAge)
	}
	return g
}

// check finds what keeps one group from growing, so that no request is spent on finding out.
type check struct {
	*Group
	problems *config.Problems
}

func (c *check) blockf(where, format string, args ...any) {
	message := fmt.Sprintf("pool %q cannot grow: %s", c.ID, fmt.Sprintf(format, args...))
	blocker := config.Problem{Severity: config.CannotGrow, Where: where, Message: message}
	c.Blocked, *c.problems = errors.Join(c.Blocked, blocker), append(*c.problems, blocker)
}

// blockForNowf is blockf for a cause that can pass on Hetzner's side.
func (c *check) blockForNowf(where, format string, args ...any) {
	c.MayRecover = true
	c.blockf(where, format, args...)
}

func (c *check) offer(types []*hcloud.ServerType, locations []*hcloud.Location) {
	if c.Type == nil {
		names := lo.Map(types, func(t *hcloud.ServerType, _ int) string { return t.Name })
		c.blockForNowf(c.Where, "the API lists no server type %q; it has %s", c.ServerType, config.Listed(names))
	}

	names := lo.Map(locations, func(l *hcloud.Location, _ int) string { return l.Name })
	switch prefix, _, _ := strings.Cut(c.Location, "-"); {
	case slices.Contains(names, c.Location):
		c.zone(locations[slices.Index(names, c.Location)])
		c.typeInLocation()
	case slices.Contains(names, prefix):
		c.blockf(c.Where, "%q is a datacenter; write its location, %q", c.Location, prefix)
	default:
		c.blockForNowf(c.Where, "the API lists no location %q; it has %s", c.Location, config.Listed(names))
	}
}

// typeInLocation ignores the API's "available" flag, which is known to be wrong both ways.
func (c *check) typeInLocation() {
	if c.Type == nil {
		return
	}
	offered := lo.KeyBy(c.Type.Locations, func(l hcloud.ServerTypeLocation) string { return l.Location.Name })
	if here, found := offered[c.Location]; found {
		c.deprecation(c.Where, fmt.Sprintf("server type %s in %s", c.ServerType, c.Location), here)
		return
	}
	c.blockForNowf(c.Where, "server type %s is not offered in %s; choose another type, or one of its locations: %s",
		c.ServerType, c.Location, config.Listed(lo.Keys(offered)))
}

func (c *check) deprecation(where, what string, resource hcloud.Deprecatable) {
	switch end := resource.UnavailableAfter(); {
	case !resource.IsDeprecated():
	case time.Now().After(end):
		c.blockForNowf(where, "%s was retired on %s; choose another", what, end.Format(time.DateOnly))
	default:
		c.problems.Addf(config.Notice, where,
			"%s is deprecated and cannot be ordered after %s; choose another by then", what, end.Format(time.DateOnly))
	}
}

func (c *check) zone(location *hcloud.Location) {
	if c.Network == nil || len(c.lost) > 0 {
		return
	}
	for _, subnet := range c.Network.Subnets {
		if holdsServers(subnet) && subnet.NetworkZone == location.NetworkZone &&
			(!c.Subnet.IsValid() || subnet.IPRange.String() == c.Subnet.String()) {
			return
		}
	}
	c.blockf(c.Where, "%s is in the network zone %s, where network %q has no subnet for the pool; "+
		"choose a location in the network's zone",
		location.Name, location.NetworkZone, c.Network.Name)
}

func (c *check) resources() {
	path := "nodeConfigs." + c.Pool.Name
	for _, lost := range c.lost {
		c.blockForNowf(lost.Where, "%s", lost.Message)
	}
	if n := len(c.Firewalls); n > MaxFirewallsPerServer {
		c.blockf(path+".firewalls", "it has %d firewalls, %s included, and a server takes %d; merge some",
			n, config.EnvFirewall, MaxFirewallsPerServer)
	}
	if c.Network == nil && !c.Pool.PublicIPv4 && !c.Pool.PublicIPv6 {
		c.blockf(path, "a server with neither a public address nor a network cannot start; "+
			"set %s or enable an address", config.EnvNetwork)
	}
	if c.Type == nil {
		return
	}
	allocatable := c.Allocatable()
	for _, name := range reservable {
		if left, reserved := allocatable[name], c.Pool.Reserved[name]; left.IsZero() {
			c.blockf(path+".reserved."+string(name), "reserving %s leaves pods nothing on a %s; reserve less",
				&reserved, c.ServerType)
		}
	}
}

// image resolves the group's image. Its error is a failed look-up, not a missing image.
func (c *check) image(ctx context.Context, images *images, maxAge time.Duration) error {
	if c.Type == nil || c.Pool.AMD64.Value == "" && c.Pool.ARM64.Value == "" {
		return nil // Either is reported already.
	}
	ref := c.ImageRef()
	if ref.Value == "" {
		c.blockf(ref.Where, "%s needs an %s image, and none is set; set %s", c.ServerType, c.Arch(), ref.Where)
		return nil
	}
	image, err := images.get(ctx, c.imageKey(), maxAge)
	if unusable, ok := errors.AsType[unusableImageError](err); ok {
		c.blockForNowf(ref.Where, "%v", unusable)
		return nil
	}
	if err != nil {
		return fmt.Errorf("look up image %q for %s: %w", ref.Value, ref.Where, err)
	}
	c.Image = image
	c.deprecation(ref.Where, fmt.Sprintf("image %q", ref.Value), image)
	if int(image.DiskSize) > c.Type.Disk {
		c.blockForNowf(ref.Where,
			"image %q needs a disk of %.0f GB, and %s has %d GB; make the snapshot on a smaller server",
			ref.Value, image.DiskSize, c.ServerType, c.Type.Disk)
	}
	return nil
}
