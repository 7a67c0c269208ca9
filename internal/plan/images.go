package plan

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hcloudapi"
)

// imageTTL lets one look-up serve a whole order, and a new snapshot the next.
const imageTTL = time.Minute

// ImageRef returns the configured image for the group's architecture.
func (g *Group) ImageRef() config.Ref {
	if g.Arch() == arm64 {
		return g.Pool.ARM64
	}
	return g.Pool.AMD64
}

// CurrentImage returns the image that a server of g should get now. While the
// API cannot tell, that is the last one known; the error means there is none.
func (r *Resolver) CurrentImage(ctx context.Context, g *Group) (*hcloud.Image, error) {
	image, err := r.images.get(ctx, g.ImageRef().Value, g.Type.Architecture)
	if image != nil {
		return image, nil
	}
	return nil, fmt.Errorf("%s: %w", g.ImageRef().Where, err)
}

// unusableImageError is the API's answer that a reference names no image to boot.
type unusableImageError string

func (e unusableImageError) Error() string { return string(e) }

type imageKey struct {
	ref  string
	arch hcloud.Architecture
}

type imageAnswer struct {
	image *hcloud.Image
	err   error
	at    time.Time
}

// images caches look-ups.
type images struct {
	api *hcloudapi.Client
	// turn is held during a look-up, so that those who wait get its answer.
	turn    chan struct{}
	answers map[imageKey]imageAnswer
}

func newImages(api *hcloudapi.Client) *images {
	return &images{api: api, turn: make(chan struct{}, 1), answers: map[imageKey]imageAnswer{}}
}

// get returns the last known image along with the error if the look-up fails.
func (c *images) get(ctx context.Context, ref string, arch hcloud.Architecture) (*hcloud.Image, error) {
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	key := imageKey{ref, arch}
	answer := c.answers[key]
	if time.Since(answer.at) >= imageTTL {
		image, err := c.lookUp(ctx, ref, arch)
		if _, unusable := errors.AsType[unusableImageError](err); err != nil && !unusable {
			image = answer.image
		}
		answer = imageAnswer{image, err, time.Now()}
		c.answers[key] = answer
	}
	return answer.image, answer.err
}

// lookUp tries ref as an id, a name and a label selector, in that order.
func (c *images) lookUp(ctx context.Context, ref string, arch hcloud.Architecture) (*hcloud.Image, error) {
	if id, err := strconv.ParseInt(ref, 10, 64); err == nil {
		switch image, err := c.api.Image(ctx, id); {
		case err != nil:
			return nil, err
		case image == nil:
		case image.Architecture != arch:
			return nil, unusableImageError(fmt.Sprintf("image %d is for %s; give an image for %s", id, kubernetesArch(image.Architecture), kubernetesArch(arch)))
		case image.Status != hcloud.ImageStatusAvailable:
			return nil, unusableImageError(fmt.Sprintf("image %d is %s, not available; wait for it or give another", id, image.Status))
		default:
			return image, nil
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
		if image, err := c.api.FirstImage(ctx, byName); image != nil || err != nil {
			return image, err
		}
	}

	filter.LabelSelector, filter.Type, filter.Sort = ref, []hcloud.ImageType{hcloud.ImageTypeSnapshot}, []string{"created:desc"}
	image, err := c.api.FirstImage(ctx, filter)
	switch {
	case hcloud.IsError(err, hcloud.ErrorCodeInvalidInput):
		return nil, unusableImageError(fmt.Sprintf("%q is no image's id or name, nor a valid label selector; write one like os=talos", ref))
	case image == nil && err == nil:
		return nil, unusableImageError(fmt.Sprintf("no %s image has the id, name or labels %q; correct it, or create the snapshot", kubernetesArch(arch), ref))
	}
	return image, err
}
