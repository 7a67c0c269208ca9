package demo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/resolve"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/wording"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

// story prints the simulator's own records of servers, not the provider's.
type story struct {
	caller
	out io.Writer
}

func (s *story) sayf(format string, args ...any) { fmt.Fprintf(s.out, format+"\n", args...) }

func (s *story) tell(ctx context.Context) error {
	s.sayf("The cloud and the cluster are simulated, and nothing is bought. The provider is real.")
	s.sayf("Time is compressed: a server boots in %s, and a replacement's pauses are %d times shorter.",
		bootTime, speed)
	for _, step := range []func(context.Context) error{s.grow, s.sellOut, s.showBill, s.restock, s.showBill, s.shrink} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s *story) grow(ctx context.Context) error {
	s.sayf("\n1. Grow edge by 2. It has a firewall of its own.")
	if _, err := s.scan(ctx); err != nil {
		return err
	}
	if _, err := s.order(ctx, s.provider.NodeGroup("edge"), 2); err != nil {
		return err
	}
	return s.showServers()
}

func (s *story) sellOut(ctx context.Context) error {
	s.sayf("\n2. Grow workers by 3, while its cx33 is sold out.")
	s.cloud.SellOut("cx33", "fsn1")
	workers := s.provider.NodeGroup("workers")
	failed, err := s.order(ctx, workers, 3)
	if err != nil || len(failed) == 0 {
		return cmp.Or(err, errors.New("the order of a sold-out type has not failed"))
	}
	if err := empty(ctx, workers); err != nil {
		return err
	}
	fallback := s.provider.NodeGroup("workers@cpx32-fsn1")
	s.sayf("   %d fail with %s, and are ordered from the fallback %s.",
		len(failed), failed[0].ErrorInfo.ErrorCode, fallback.ID())
	_, err = s.order(ctx, fallback, len(failed))
	return err
}

// restock orders nothing. It only removes the Nodes that the provider offers.
func (s *story) restock(ctx context.Context) error {
	s.sayf("\n3. cx33 is back. The provider finds that out, and leaves the fallback by itself.")
	s.cloud.SetStock("cx33", "fsn1", simulator.Unlimited)
	retiring := resolve.RetiringID("workers")
	for slices.ContainsFunc(s.workers(), func(w simulator.Server) bool { return w.Type != "cx33" }) {
		groups, err := s.scan(ctx)
		if err != nil {
			return err
		}
		for _, old := range groups[retiring] {
			s.sayf("   A new server has joined. There are %d nodes, so the %s %s can go.",
				len(s.workers()), old.Type, old.Name)
			if err := s.drain(ctx, s.provider.NodeGroup(retiring), old); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *story) shrink(ctx context.Context) error {
	s.sayf("\n4. Shrink both pools to nothing.")
	for _, group := range s.provider.NodeGroups() {
		if err := empty(ctx, group); err != nil {
			return err
		}
	}
	time.Sleep(bootTime) // Deleting takes the simulator less than booting does.
	s.sayf("   The simulator holds %d servers. It has had %d requests: %d creates, %d deletes, and reads.",
		len(s.cloud.Servers()), s.cloud.Requests(), s.cloud.Requests("POST /servers"),
		s.cloud.Requests("DELETE /servers/{id}"))
	return nil
}

func (s *story) workers() []simulator.Server {
	return slices.DeleteFunc(s.running(), func(server simulator.Server) bool {
		return server.Labels[config.PoolLabel] != "workers"
	})
}

func (s *story) showBill(context.Context) error {
	const month = 730 * time.Hour
	bill, counts := 0.0, map[string]int{}
	for _, server := range s.workers() {
		price, err := s.provider.Pricing().NodePrice(nodeOf(server), server.Created, server.Created.Add(month))
		if err != nil {
			return err
		}
		bill += price
		counts[server.Type]++
	}
	var items []string
	for _, serverType := range slices.Sorted(maps.Keys(counts)) {
		items = append(items, fmt.Sprint(counts[serverType], " ", serverType))
	}
	s.sayf("   Bill for workers: %s, %.2f a month.", strings.Join(items, " + "), bill)
	return nil
}

func (s *story) showServers() error {
	names := map[int64]string{simulator.FirewallCluster: "cluster", simulator.FirewallEdge: "edge"}
	w := wording.NewTable(s.out)
	fmt.Fprintln(w, "   SERVER\tTYPE\tLOCATION\tPUBLIC IPV4\tFIREWALLS")
	for _, server := range s.cloud.Servers() {
		firewalls := lo.Map(server.Firewalls, func(id int64, _ int) string { return names[id] })
		fmt.Fprintf(w, "   %s\t%s\t%s\t%t\t%s\n",
			server.Name, server.Type, server.Location, server.IPv4, strings.Join(firewalls, ", "))
	}
	return w.Flush()
}
