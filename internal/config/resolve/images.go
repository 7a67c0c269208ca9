package resolve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/samber/lo"
	"golang.org/x/sync/singleflight"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/osimage"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hetznerapi"
)

// imageTTL lets one look-up serve a whole order, and a new snapshot the next.
const imageTTL = time.Minute

// watchedImageAge is how soon a new snapshot starts a roll-out.
const watchedImageAge = 2 * time.Minute

// ImageRef returns the configured image for the group's architecture.
func (g *Group) ImageRef() config.Ref {
	if g.Arch() == arm64 {
		return g.Pool.ARM64
	}
	return g.Pool.AMD64
}

func (g *Group) imageKey() imageKey { return imageKey{g.ImageRef().Value, g.Type.Architecture} }

// CurrentImage returns the image that a server of g should get now. While the
// API cannot tell, that is the last one known; the error means there is none.
func (r *Resolver) CurrentImage(ctx context.Context, g *Group) (KnownImage, error) {
	_, err := r.images.get(ctx, g.imageKey(), imageTTL)
	if known := r.KnownImage(g); known.Image != nil {
		return known, nil
	}
	return KnownImage{}, fmt.Errorf("%s: %w", g.ImageRef().Where, err)
}

// KnownImage is the last look-up of an image that had an answer.
type KnownImage struct {
	// Image is nil if there is none.
	Image *hcloud.Image
	At    time.Time
	// Matches are the snapshots that a selector matches, newest first. An id or a name has none.
	Matches []*hcloud.Image
	// Failed is the newest of them if Image stands in for it, and OnTrial is set while a server tries that again.
	Failed  *hcloud.Image
	OnTrial bool
}

// MatchIDs returns the ids of the Matches.
func (k KnownImage) MatchIDs() []int64 {
	return lo.Map(k.Matches, func(image *hcloud.Image, _ int) int64 { return image.ID })
}

// Avoiding returns what a pool buys, given how the images have fared.
func (k KnownImage) Avoiding(history osimage.History, pool string) KnownImage {
	if k.Image == nil || !history[k.Image.ID].FailsIn(pool) {
		return k
	}
	if i := history.Choose(pool, k.MatchIDs()); i > 0 {
		k.Image, k.Failed, k.OnTrial = k.Matches[i], k.Image, history[k.Image.ID].OnTrial()
	}
	return k
}

// KnownImage returns what is known of a group's image. It sends no request.
func (r *Resolver) KnownImage(g *Group) KnownImage {
	if g.Type == nil {
		return KnownImage{}
	}
	return r.images.known(g.imageKey()).KnownImage
}

// WatchImages keeps the look-ups fresh for the pools that replace servers when
// their image changes, and for those that have stopped replacing until it does.
func (r *Resolver) WatchImages(ctx context.Context, p *Config, stopped func() map[string]bool) {
	for _, g := range p.All() {
		replace := g.Pool.Replace
		if g.Blocked == nil &&
			(slices.Contains(replace.When, config.ReplaceImage) || replace.Enabled() && stopped()[g.Pool.Name]) {
			// After a failure, the last known image stays in use.
			_, _ = r.images.get(ctx, g.imageKey(), watchedImageAge)
		}
	}
}

// NameOf names an image for people.
func NameOf(image *hcloud.Image) string {
	if image == nil {
		return ""
	}
	return ImageName(image.ID, cmp.Or(image.Name, string(image.Type)))
}

// ImageName is NameOf for the parts that a server keeps of its image.
func ImageName(id int64, name string) string {
	if id == 0 {
		return ""
	}
	return name + " (" + strconv.FormatInt(id, 10) + ")"
}

// unusableImageError is the API's answer that a reference names no image to boot.
type unusableImageError string

func (e unusableImageError) Error() string { return string(e) }

type imageKey struct {
	ref  string
	arch hcloud.Architecture
}

// imageAnswer is the last look-up, and what is known after it.
type imageAnswer struct {
	KnownImage
	err   error
	asked time.Time
}

// images caches look-ups.
type images struct {
	api     *hetznerapi.Client
	flights singleflight.Group
	answers sync.Map // imageKey to imageAnswer
}

func (c *images) known(key imageKey) imageAnswer {
	stored, _ := c.answers.Load(key)
	answer, _ := stored.(imageAnswer)
	return answer
}

// get takes an image that was found less than maxAge ago from the cache. If the
// look-up fails, it returns the last known image along with the error.
func (c *images) get(ctx context.Context, key imageKey, maxAge time.Duration) (*hcloud.Image, error) {
	_, _, _ = c.flights.Do(string(key.arch)+" "+key.ref, func() (any, error) {
		last := c.known(key)
		if age := time.Since(last.asked); age < imageTTL || last.err == nil && age < maxAge {
			return nil, nil
		}
		image, matches, err := c.lookUp(ctx, key.ref, key.arch)
		answer := imageAnswer{KnownImage{Image: image, Matches: matches, At: time.Now()}, err, time.Now()}
		if _, unusable := errors.AsType[unusableImageError](err); err != nil && !unusable {
			answer.KnownImage = last.KnownImage
		}
		c.answers.Store(key, answer)
		return nil, nil
	})
	answer := c.known(key)
	return answer.Image, answer.err
}

// lookUp tries ref as an id, a name and a label selector, in that order.
func (c *images) lookUp(
	ctx context.Context, ref string, arch hcloud.Architecture,
) (_ *hcloud.Image, matches []*hcloud.Image, _ error) {
	if id, err := strconv.ParseInt(ref, 10, 64); err == nil {
		switch image, err := c.api.Image(ctx, id); {
		case err != nil:
			return nil, nil, err
		case image == nil:
		case image.Architecture != arch:
			return nil, nil, unusableImageError(fmt.Sprintf("image %d is for %s; give an image for %s",
				id, kubernetesArch(image.Architecture), kubernetesArch(arch)))
		case image.Status != hcloud.ImageStatusAvailable:
			return nil, nil, unusableImageError(
				fmt.Sprintf("image %d is %s, not available; wait for it or give another", id, image.Status))
		default:
			return image, nil, nil
		}
	}

	filter := hcloud.ImageListOpts{
		Architecture:      []hcloud.Architecture{arch},
		Status:            []hcloud.ImageStatus{hcloud.ImageStatusAvailable},
		IncludeDeprecated: true,
	}
	if config.ValidLabelValue(ref) { // No name has a selector's operators in it.
		byName := filter
		byName.Name = ref
		if named, err := c.api.FirstImages(ctx, byName, anyImage); len(named) > 0 || err != nil {
			return cmp.Or(named...), nil, err
		}
	}

	filter.LabelSelector, filter.Type, filter.Sort = ref,
		[]hcloud.ImageType{hcloud.ImageTypeSnapshot}, []string{"created:desc"}
	matches, err := c.api.FirstImages(ctx, filter, anyImage)
	malformed := hcloud.IsError(err, hcloud.ErrorCodeInvalidInput)
	switch {
	case len(matches) > 0:
		return matches[0], matches, nil
	case err != nil && !malformed:
		return nil, nil, err
	}

	// The console shows a snapshot's description where other things have a name.
	var described []*hcloud.Image
	filter.LabelSelector = ""
	if malformed || !strings.Contains(ref, "=") {
		described, _ = c.api.FirstImages(ctx, filter, func(i *hcloud.Image) bool {
			return strings.EqualFold(i.Description, ref)
		})
	}
	switch {
	case len(described) > 0:
		const format = "%q is the description of snapshot %d, and snapshots have no name; " +
			"write its id, or label it and write a selector like os=talos"
		return nil, nil, unusableImageError(fmt.Sprintf(format, ref, described[0].ID))
	case malformed:
		return nil, nil, unusableImageError(
			fmt.Sprintf("%q is no image's id or name, nor a valid label selector; write one like os=talos", ref))
	}
	return nil, nil, unusableImageError(fmt.Sprintf(
		"no %s image has the id, name or labels %q; correct it, or create the snapshot", kubernetesArch(arch), ref))
}

func anyImage(*hcloud.Image) bool { return true }
