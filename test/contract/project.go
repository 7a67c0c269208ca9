package contract

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hetznerapi"
)

// Label marks all that the suite makes. It deletes nothing else.
const Label = "hetzner-autoscaler/contract"

var (
	ownLabels = map[string]string{Label: "true"}
	// madeKinds are in the order in which they can be deleted.
	madeKinds  = []string{"servers", "firewalls", "networks", "primary_ips"}
	otherKinds = []string{"volumes", "load_balancers", "floating_ips", "placement_groups", "ssh_keys", "images"}

	secondSubnet = ipRange("10.0.1.0/24")
)

func ipRange(cidr string) *net.IPNet {
	_, parsed, _ := net.ParseCIDR(cidr)
	return parsed
}

func (s *session) send(ctx context.Context, method, path string, body any) error {
	req, err := s.api.NewRequest(ctx, method, path, nil)
	if err == nil {
		_, err = s.api.Do(req, body)
	}
	return err
}

// ids returns the first page of one kind of resource.
func (s *session) ids(ctx context.Context, kind, query string) (ids []int64, err error) {
	var body map[string]json.RawMessage
	var items []struct{ ID int64 }
	if err = s.send(ctx, http.MethodGet, "/"+kind+"?"+query, &body); err == nil {
		err = json.Unmarshal(body[kind], &items)
	}
	if err != nil {
		return nil, fmt.Errorf("list %s: %s", kind, answer(err))
	}
	for _, item := range items {
		ids = append(ids, item.ID)
	}
	return ids, nil
}

func (s *session) requireEmpty(ctx context.Context) error {
	var found []string
	for _, kind := range slices.Concat(madeKinds, otherKinds) {
		query := ""
		if kind == "images" {
			query = "type=snapshot&type=backup"
		}
		ids, err := s.ids(ctx, kind, query)
		if err != nil {
			return err
		}
		if len(ids) > 0 {
			found = append(found, kind)
		}
	}
	if len(found) > 0 {
		return fmt.Errorf("the project has %s, and the suite runs only in an empty one; "+
			"make a project for it, and give that one's token", strings.Join(found, ", "))
	}
	return nil
}

// furnish makes all that the servers are created with.
func (s *session) furnish(ctx context.Context) (err error) {
	opts := hcloud.NetworkCreateOpts{Name: "contract", IPRange: ipRange("10.0.0.0/16"), Labels: ownLabels}
	for _, subnet := range []*net.IPNet{ipRange("10.0.0.0/24"), secondSubnet} {
		opts.Subnets = append(opts.Subnets,
			hcloud.NetworkSubnet{
				Type: hcloud.NetworkSubnetTypeCloud, IPRange: subnet, NetworkZone: s.location.NetworkZone,
			})
	}
	if s.network, _, err = s.api.Network.Create(ctx, opts); err != nil {
		return fmt.Errorf("create a network: %w", err)
	}
	for i := range firewallLimit + 1 {
		opts := hcloud.FirewallCreateOpts{Name: fmt.Sprint("contract-", i), Labels: ownLabels}
		created, _, err := s.api.Firewall.Create(ctx, opts)
		if err != nil {
			return fmt.Errorf("create a firewall: %w", err)
		}
		s.firewalls = append(s.firewalls, created.Firewall)
	}
	created, _, err := s.api.PrimaryIP.Create(ctx, hcloud.PrimaryIPCreateOpts{
		Name: "contract", Type: hcloud.PrimaryIPTypeIPv4,
		Location: s.location.Name, AutoDelete: new(false), Labels: ownLabels,
	})
	if err != nil {
		return fmt.Errorf("create a Primary IP: %w", err)
	}
	s.address = created.PrimaryIP
	return nil
}

// cleanUp goes by the label, and so also finds what a request without an answer has made.
func (s *session) cleanUp(ctx context.Context) error {
	fmt.Fprintln(s.out, "\nCleaning up.")
	for backoff := hetznerapi.Backoff(); ; {
		_ = hetznerapi.Sleep(ctx, min(backoff.Step(), 10*pollPeriod))
		left := s.sweep(ctx)
		if left == nil {
			fmt.Fprintln(s.out, "The project is empty again.")
			return nil
		}
		if ctx.Err() != nil {
			return fmt.Errorf("the clean-up did not finish; delete all that has the label %s, as it is billed: %w",
				Label, left)
		}
	}
}

// sweep returns nil once it finds nothing to delete.
func (s *session) sweep(ctx context.Context) (left error) {
	for _, kind := range madeKinds {
		ids, err := s.ids(ctx, kind, "label_selector="+Label)
		left = errors.Join(left, err)
		for _, id := range ids {
			path := fmt.Sprintf("/%s/%d", kind, id)
			left = errors.Join(left,
				fmt.Errorf("delete %s: %s", path, answer(s.send(ctx, http.MethodDelete, path, nil))))
		}
		if left != nil && kind == "servers" {
			break // They still use the rest, and a server must not lose its firewall.
		}
	}
	return left
}
