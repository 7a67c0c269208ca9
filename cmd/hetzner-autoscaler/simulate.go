package main

import (
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

type simulateFlags struct {
	address, zone string
	bootTime      time.Duration
	quota         int

	soldOut, firewalls, networks, subnets, sshKeys, placementGroups, snapshots []string
}

func newSimulateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "simulate",
		Short: "Serve a simulated Hetzner API to rehearse a configuration against",
		Long: `Serve a simulated Hetzner API on loopback. It accepts any token and buys nothing.

Its project has the firewalls cluster, edge and db, the network k8s with the subnets
10.0.0.0/24 and 10.0.1.0/24, the SSH key ops, the placement group spread, snapshots
labelled os=talos, and the usual system images. Flags add what your own
configuration names; a number is taken as an id.`,
		Example: `  hetzner-autoscaler simulate --sold-out=cx23:fsn1 --firewall=web --network=prod &
  export HCLOUD_ENDPOINT=http://127.0.0.1:8080/v1 HCLOUD_TOKEN=any
  hetzner-autoscaler validate --nodes=0:10:cx23:fsn1:workers`,
		Args: cobra.NoArgs,
	}
	var f simulateFlags
	flags := cmd.Flags()
	flags.StringVar(&f.address, "address", "127.0.0.1:8080", "where to listen; loopback only")
	flags.DurationVar(&f.bootTime, "boot-time", 15*time.Second, "how long a server takes to run")
	flags.StringSliceVar(&f.soldOut, "sold-out", nil, "a type that is out of stock, as <type> or <type>:<location>; repeatable")
	flags.IntVar(&f.quota, "quota", simulator.Unlimited, "how many servers the project may hold; -1 is no limit")
	flags.StringArrayVar(&f.firewalls, "firewall", nil, "add a firewall, by name or id; repeatable")
	flags.StringArrayVar(&f.sshKeys, "ssh-key", nil, "add an SSH key, by name or id; repeatable")
	flags.StringArrayVar(&f.placementGroups, "placement-group", nil, "add a placement group, by name or id; repeatable")
	flags.StringArrayVar(&f.networks, "network", nil, "add a network, by name or id; repeatable")
	flags.StringSliceVar(&f.subnets, "subnet", []string{"10.0.0.0/24"}, "a subnet of each added network; repeatable")
	flags.StringVar(&f.zone, "network-zone", "eu-central", "the network zone of each added network")
	flags.StringArrayVar(&f.snapshots, "snapshot", nil, "add a snapshot, as x86:<id or labels> or arm:<id or labels>; repeatable")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cloud, err := f.cloud()
		if err != nil {
			return err
		}
		endpoint, stop, err := cloud.Listen(cmd.Context(), f.address)
		if err != nil {
			return fmt.Errorf("--address: %w", err)
		}
		defer stop()
		fmt.Fprintf(cmd.OutOrStdout(), "This cloud is simulated. To use it:\nexport %s=%s %s=any\n", config.EnvEndpoint, endpoint, config.EnvToken)
		<-cmd.Context().Done()
		return nil
	}
	return cmd
}

func (f *simulateFlags) cloud() (*simulator.Cloud, error) {
	cloud := simulator.New(simulator.Options{BootTime: f.bootTime})
	cloud.AddSampleProject()
	cloud.SetQuota(f.quota)

	var errs []error
	if f.bootTime < 0 || f.quota < simulator.Unlimited {
		errs = append(errs, errors.New("--boot-time and --quota cannot be negative"))
	}
	for _, offer := range f.soldOut {
		serverType, location, _ := strings.Cut(strings.ToLower(strings.TrimSpace(offer)), ":")
		if !cloud.SellOut(serverType, location) {
			errs = append(errs, fmt.Errorf("--sold-out=%s: the simulator has no such type, or not there; write it like cx23 or cx23:fsn1", offer))
		}
	}
	var subnets []netip.Prefix
	for _, text := range f.subnets {
		subnet, err := netip.ParsePrefix(text)
		subnets = append(subnets, subnet.Masked())
		if err != nil {
			errs = append(errs, fmt.Errorf("--subnet=%s is not an IP range; write it like 10.0.1.0/24", text))
		}
	}
	addEach(f.firewalls, cloud.AddFirewall)
	addEach(f.sshKeys, cloud.AddSSHKey)
	addEach(f.placementGroups, cloud.AddPlacementGroup)
	addEach(f.networks, func(id int64, name string) { cloud.AddNetwork(id, name, f.zone, subnets...) })
	for _, snapshot := range f.snapshots {
		errs = append(errs, addSnapshot(cloud, snapshot))
	}
	return cloud, errors.Join(errs...)
}

func addEach(refs []string, add func(id int64, name string)) {
	for _, ref := range refs {
		id, _ := strconv.ParseInt(ref, 10, 64) // For a name it is 0, which picks a free id.
		add(id, ref)
	}
}

func addSnapshot(cloud *simulator.Cloud, spec string) error {
	architecture, ref, _ := strings.Cut(spec, ":")
	id, idErr := strconv.ParseInt(ref, 10, 64)
	set, labelsErr := labels.ConvertSelectorToLabelsMap(ref)
	if architecture != "x86" && architecture != "arm" || idErr != nil && labelsErr != nil {
		return fmt.Errorf("--snapshot=%s: write it like x86:123456 or arm:os=talos", spec)
	}
	cloud.AddSnapshot(id, architecture, set)
	return nil
}
