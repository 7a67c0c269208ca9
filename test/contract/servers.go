package contract

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/hetznercloud/hcloud-go/v2/hcloud/exp/actionutil"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hetznerapi"
)

// play runs the checks, each on what the one before has left. Only an error that keeps the next from running ends it.
func (s *session) play(ctx context.Context) error {
	for _, step := range []func(context.Context) error{
		s.checkPages, s.furnish,
		s.createPrivate, s.checkGone,
		s.createPublic, s.attach, s.powerOn, s.relabel,
		s.checkBadServer, s.checkLeavingFirewall, s.checkManyActions,
		s.deletePublic,
	} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) serverOpts(name string) hcloud.ServerCreateOpts {
	return hcloud.ServerCreateOpts{
		Name: name, ServerType: s.serverType, Location: s.location, Image: &hcloud.Image{Name: "ubuntu-24.04"},
		Labels: ownLabels, Firewalls: []*hcloud.ServerCreateFirewall{{Firewall: *s.firewalls[0]}},
	}
}

// createPrivate buys a server as for a pool with a network and no public address.
func (s *session) createPrivate(ctx context.Context) error {
	opts := s.serverOpts("contract-private")
	opts.PublicNet, opts.Networks = &hcloud.ServerCreatePublicNet{}, []*hcloud.Network{s.network}
	created, _, err := s.api.Server.Create(ctx, opts)
	withFirewalls := err
	if hcloud.IsError(err, hcloud.ErrorCodeInvalidInput, hcloud.ErrorCodePrivateNetOnlyServer) {
		opts.Firewalls = nil
		created, _, err = s.api.Server.Create(ctx, opts)
	}
	if err != nil {
		return fmt.Errorf("create a %s in %s: %w", s.serverType.Name, s.location.Name, err)
	}
	s.private = created.Server
	s.note(privateFirewalls, sameIf(withFirewalls == nil), "%s", answer(withFirewalls))

	actions, commands := actionutil.AppendNext(created.Action, created.NextActions), []string{}
	for _, action := range actions {
		commands = append(commands, action.Command)
	}
	complete := slices.Contains(commands, hetznerapi.CommandAttach) &&
		slices.Contains(commands, hetznerapi.CommandStart)
	s.note(createActions, sameIf(complete), "%s", strings.Join(commands, ", "))

	_, _, err = s.api.Server.Create(ctx, opts)
	s.note(nameTaken, sameIf(hcloud.IsError(err, hcloud.ErrorCodeUniquenessError)), "%s", answer(err))

	byName, nameErr := s.ids(ctx, "servers", "name="+opts.Name)
	byLabel, labelErr := s.ids(ctx, "servers", "label_selector="+Label)
	if err := errors.Join(nameErr, labelErr); err != nil {
		return err
	}
	named, labelled := slices.Contains(byName, s.private.ID), slices.Contains(byLabel, s.private.ID)
	s.note(lookUp, sameIf(named && labelled), "by its name: %t, by its labels: %t", named, labelled)

	return s.deleteWhileCreating(ctx, actions)
}

func (s *session) deleteWhileCreating(ctx context.Context, actions []*hcloud.Action) error {
	deletion, _, err := s.api.Server.DeleteWithResult(ctx, s.private)
	if err == nil {
		s.note(deleteInAction, Milder, "accepted, so the end of this server's boot was not seen")
		return s.wait(ctx, deletion.Action)
	}
	s.note(deleteInAction, sameIf(hcloud.IsError(err, hcloud.ErrorCodeLocked)), "%s", answer(err))

	server, err := s.read(ctx, s.private, actions...)
	if err != nil {
		return err
	}
	s.note(boot, sameIf(server.Status == hcloud.ServerStatusRunning && len(server.PrivateNet) == 1),
		"%s, networks: %d", server.Status, len(server.PrivateNet))
	return s.delete(ctx, s.private)
}

func (s *session) delete(ctx context.Context, server *hcloud.Server) error {
	deletion, _, err := s.api.Server.DeleteWithResult(ctx, server)
	if err != nil {
		return fmt.Errorf("delete server %s: %w", server.Name, err)
	}
	return s.wait(ctx, deletion.Action)
}

func (s *session) checkGone(ctx context.Context) error {
	path := fmt.Sprint("/servers/", s.private.ID)
	read, deleted := answer(s.send(ctx, http.MethodGet, path, nil)), answer(s.send(ctx, http.MethodDelete, path, nil))
	s.note(gone, sameIf(read == gone.Simulated && deleted == gone.Simulated),
		"reading: %s, deleting: %s", read, deleted)
	return nil
}

// createPublic buys a server as for a pool with a subnet and Primary IPs.
func (s *session) createPublic(ctx context.Context) error {
	opts := s.serverOpts("contract-public")
	opts.PublicNet, opts.StartAfterCreate = &hcloud.ServerCreatePublicNet{EnableIPv4: true, IPv4: s.address}, new(false)
	created, _, err := s.api.Server.Create(ctx, opts)
	if err != nil {
		return fmt.Errorf("create a %s in %s: %w", s.serverType.Name, s.location.Name, err)
	}
	s.public, err = s.read(ctx, created.Server, actionutil.AppendNext(created.Action, created.NextActions)...)
	if err != nil {
		return err
	}
	hasAddress, hasFirewall := s.public.PublicNet.IPv4.ID == s.address.ID, has(s.public, s.firewalls[0])
	s.note(createdOff, sameIf(s.public.Status == hcloud.ServerStatusOff && hasAddress && hasFirewall),
		"%s, with its firewall: %t, with its Primary IP: %t", s.public.Status, hasFirewall, hasAddress)
	return nil
}

func (s *session) attach(ctx context.Context) error {
	opts := hcloud.ServerAttachToNetworkOpts{Network: s.network, IPRange: secondSubnet}
	action, _, err := s.api.Server.AttachToNetwork(ctx, s.public, opts)
	if err != nil {
		return fmt.Errorf("attach the server: %w", err)
	}
	server, err := s.read(ctx, s.public, action)
	if err != nil {
		return err
	}
	var address net.IP
	if len(server.PrivateNet) > 0 {
		address = server.PrivateNet[0].IP
	}
	s.note(subnet, sameIf(secondSubnet.Contains(address)), "%s for %s", address, secondSubnet)

	_, _, err = s.api.Server.AttachToNetwork(ctx, s.public, opts)
	s.note(attachAgain, sameIf(hcloud.IsError(err, hcloud.ErrorCodeServerAlreadyAttached)), "%s", answer(err))
	return nil
}

func (s *session) powerOn(ctx context.Context) error {
	action, _, err := s.api.Server.Poweron(ctx, s.public)
	if err != nil {
		return fmt.Errorf("start the server: %w", err)
	}
	server, err := s.read(ctx, s.public, action)
	if err == nil {
		s.note(powerOn, sameIf(server.Status == hcloud.ServerStatusRunning), "%s", server.Status)
	}
	return err
}

func (s *session) relabel(ctx context.Context) (err error) {
	var server *hcloud.Server
	for _, labels := range []map[string]string{{Label: "true", "hcloud/dropped": "true"}, ownLabels} {
		if server, _, err = s.api.Server.Update(ctx, s.public, hcloud.ServerUpdateOpts{Labels: labels}); err != nil {
			return fmt.Errorf("label the server: %w", err)
		}
	}
	s.note(relabel, sameIf(maps.Equal(server.Labels, ownLabels)),
		"%d of 2 labels are left, and 1 was sent", len(server.Labels))
	return nil
}

func (s *session) deletePublic(ctx context.Context) error {
	// awaited is how long the provider waits for an address that another's server may be giving up.
	const awaited = 30 * time.Second
	if err := s.delete(ctx, s.public); err != nil {
		return err
	}
	for start := time.Now(); ; {
		addresses, err := s.api.PrimaryIP.All(ctx)
		switch lag := time.Since(start).Round(time.Second); {
		case err != nil:
			return err
		case len(addresses) == 0:
			s.note(addressRelease, Differs, "it was deleted with its server")
		case lag > awaited:
			s.note(addressRelease, Differs, "assigned for more than %s", awaited)
		case addresses[0].AssigneeID != 0:
			_ = hetznerapi.Sleep(ctx, pollPeriod) // The next request reports the end of ctx.
			continue
		case lag < 5*time.Second:
			s.note(addressRelease, Milder, "free after %s", lag)
		default:
			s.note(addressRelease, Same, "free after %s", lag)
		}
		return nil
	}
}
