package reload

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/resolve"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hetznerapi"
)

// maxAbsencesChecked bounds the requests that one check of a token spends on single servers.
const maxAbsencesChecked = 10

var errReadOnly = errors.New("the new token may not write; give a read and write token")

func errOtherProject(what string) error {
	return fmt.Errorf("the new token does not see %s, so it is for another project or scope; "+
		"give one for this project, or restart to move", what)
}

// checkToken requires a new token to write, and to see what the old one saw. With another
// project's, the provider would forget its servers and buy them again.
func (r *Reloader) checkToken(ctx context.Context, token config.Secret, listed bool) error {
	asNew := hetznerapi.WithToken(ctx, token)
	switch readOnly, err := r.api.IsReadOnly(asNew); {
	case err != nil:
		return err
	case readOnly:
		return errReadOnly
	}
	if members := r.provider.ServerIDs(); len(members) > 0 {
		return r.checkMembers(ctx, asNew, members, listed)
	}
	return r.checkProject(ctx, asNew)
}

func (r *Reloader) checkMembers(asOld, asNew context.Context, members []int64, listed bool) error {
	unseen := sets.New(members...)
	_, err := r.api.ListServers(asNew, config.PoolLabel, func(page []*hcloud.Server) bool {
		for _, s := range page {
			delete(unseen, s.ID)
		}
		return len(unseen) > 0
	})
	if err != nil {
		return err
	}
	seen := visibility{
		members: len(members), unseen: len(unseen), listed: listed, ownResources: usesOwnResources(r.latest),
	}
	if seen.showsOtherProject() {
		return errOtherProject(fmt.Sprintf("%d of the pools' %d servers", len(unseen), len(members)))
	}
	if len(unseen) == len(members) {
		if err := r.checkProject(asOld, asNew); err != nil {
			return err
		}
	}
	ids := unseen.UnsortedList()
	// These may have been deleted. A revoked old token cannot say.
	for _, id := range ids[:min(len(ids), maxAbsencesChecked)] {
		if old, _ := r.api.Server(asOld, id); old != nil {
			if err := r.requireServer(asNew, old); err != nil {
				return err
			}
		}
	}
	return nil
}

// visibility is what a new token sees of the members.
type visibility struct {
	members, unseen int
	// listed is set if the members are from a recent list, and ownResources if the config can tell projects apart.
	listed, ownResources bool
}

// showsOtherProject allows more unseen members if they are not from a recent list: another
// leader may have replaced them all, and a revoked old token can list no more.
func (s visibility) showsOtherProject() bool {
	if s.listed {
		return s.unseen == s.members || s.unseen > maxAbsencesChecked
	}
	return s.unseen == s.members && !s.ownResources
}

// usesOwnResources reports whether a config names anything that only its project has.
func usesOwnResources(p *resolve.Config) bool {
	return slices.ContainsFunc(p.All(), func(g *resolve.Group) bool {
		return g.NamesAny() || g.Image != nil && g.Image.Type == hcloud.ImageTypeSnapshot
	})
}

// checkProject is for when no member shows which project a token is for. It looks for the project's
// oldest server, which is likely a control plane, or else for what the configuration names.
func (r *Reloader) checkProject(asOld, asNew context.Context) error {
	var oldest *hcloud.Server
	firstPage := func(page []*hcloud.Server) bool {
		oldest = lo.FirstOrEmpty(page)
		return false
	}
	_, _ = r.api.ListServers(asOld, "", firstPage) // The old token may have been revoked.
	if oldest != nil {
		return r.requireServer(asNew, oldest)
	}
	switch sees, err := r.resolver.SeesResources(asNew, r.latest); {
	case err != nil:
		return err
	case !sees:
		return errOtherProject("any firewall, network, SSH key, placement group or snapshot that the pools use")
	}
	_, err := r.api.ListServers(asNew, "", firstPage) // With nothing to compare, it must at least work.
	return err
}

func (r *Reloader) requireServer(asNew context.Context, s *hcloud.Server) error {
	found, err := r.api.Server(asNew, s.ID)
	if found == nil && err == nil {
		return errOtherProject("the server " + s.Name)
	}
	return err
}
