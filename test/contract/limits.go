package contract

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
)

const firewallLimit, idsPerPoll = 5, 25

func (s *session) checkPages(ctx context.Context) error {
	_, resp, err := s.api.Server.List(ctx, hcloud.ServerListOpts{ListOpts: hcloud.ListOpts{PerPage: 51}})
	if resp == nil || resp.Response == nil {
		return err
	}
	limit := resp.Meta.Ratelimit
	s.note(budget, sameIf(limit.Limit > 0 && limit.Remaining > 0 && limit.Remaining < limit.Limit),
		"%d of %d remain", limit.Remaining, limit.Limit)
	switch page := resp.Meta.Pagination; {
	case err != nil || page == nil:
		s.note(largePage, Differs, "%s, without a page size", answer(err))
	case page.PerPage > 25:
		s.note(largePage, Milder, "%d items", page.PerPage)
	default:
		s.note(largePage, sameIf(page.PerPage == 25), "%d items", page.PerPage)
	}
	return nil
}

func has(server *hcloud.Server, firewall *hcloud.Firewall) bool {
	return slices.ContainsFunc(server.PublicNet.Firewalls, func(f *hcloud.ServerFirewallStatus) bool {
		return f.Firewall.ID == firewall.ID
	})
}

func targets(servers ...*hcloud.Server) (all []hcloud.FirewallResource) {
	for _, server := range servers {
		all = append(all, hcloud.FirewallResource{
			Type: hcloud.FirewallResourceTypeServer, Server: &hcloud.FirewallResourceServer{ID: server.ID},
		})
	}
	return all
}

// setFirewall applies a firewall to the public server or removes it, unless that is so already.
func (s *session) setFirewall(ctx context.Context, firewall *hcloud.Firewall, applied bool) error {
	server, err := s.read(ctx, s.public)
	if err != nil || has(server, firewall) == applied {
		return err
	}
	change := s.api.Firewall.RemoveResources
	if applied {
		change = s.api.Firewall.ApplyResources
	}
	actions, _, err := change(ctx, firewall, targets(server))
	if err != nil {
		return fmt.Errorf("change firewall %s: %w", firewall.Name, err)
	}
	return s.wait(ctx, actions...)
}

// checkBadServer names the deleted server beside the one that runs, first to apply a firewall and then to remove it.
func (s *session) checkBadServer(ctx context.Context) error {
	firewall, both := s.firewalls[1], targets(s.public, s.private)
	actions, _, applyErr := s.api.Firewall.ApplyResources(ctx, firewall, both)
	_ = s.wait(ctx, actions...) // That of the deleted server may fail.
	afterApply, err := s.read(ctx, s.public)
	if err == nil {
		err = s.setFirewall(ctx, firewall, true)
	}
	if err != nil {
		return err
	}
	actions, _, removeErr := s.api.Firewall.RemoveResources(ctx, firewall, both)
	_ = s.wait(ctx, actions...)
	afterRemove, err := s.read(ctx, s.public)
	if err != nil {
		return err
	}
	applied, removed := has(afterApply, firewall), !has(afterRemove, firewall)
	verdict := sameIf(applyErr != nil && removeErr != nil && !applied && !removed)
	if applyErr == nil && removeErr == nil && applied && removed {
		verdict = Milder
	}
	s.note(badServer, verdict, "apply: %s, the good server changed: %t; remove: %s, it changed: %t",
		answer(applyErr), applied, answer(removeErr), removed)
	return nil
}

func (s *session) checkLeavingFirewall(ctx context.Context) error {
	for _, firewall := range s.firewalls[:firewallLimit] {
		if err := s.setFirewall(ctx, firewall, true); err != nil {
			return err
		}
	}
	removal, _, err := s.api.Firewall.RemoveResources(ctx, s.firewalls[1], targets(s.public))
	if err != nil {
		return fmt.Errorf("remove a firewall: %w", err)
	}
	sixth, _, err := s.api.Firewall.ApplyResources(ctx, s.firewalls[firewallLimit], targets(s.public))
	if _, refused := errors.AsType[hcloud.Error](err); err != nil {
		s.note(leavingFirewall, sameIf(refused), "one more is refused: %s", answer(err))
	} else {
		s.note(leavingFirewall, Milder, "one more is accepted")
	}
	return s.wait(ctx, slices.Concat(removal, sixth)...)
}

// checkManyActions takes one firewall off and puts it back until there are enough actions. The server keeps the others.
func (s *session) checkManyActions(ctx context.Context) error {
	for i := 0; len(s.actions) <= idsPerPoll && i <= idsPerPoll; i++ {
		if err := s.setFirewall(ctx, s.firewalls[2], i%2 == 1); err != nil {
			return err
		}
	}
	ids := s.actions[:min(len(s.actions), idsPerPoll+1)]
	actions, _, err := s.api.Action.List(ctx, hcloud.ActionListOpts{ID: ids, ListOpts: hcloud.ListOpts{PerPage: 50}})
	verdict := sameIf(len(ids) > idsPerPoll && len(actions) == idsPerPoll)
	if len(actions) > idsPerPoll {
		verdict = Milder
	}
	s.note(manyActions, verdict, "%s, with %d actions for %d ids", answer(err), len(actions), len(ids))
	return nil
}
