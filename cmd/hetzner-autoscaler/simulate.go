package main

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hetznerapi"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

type simulateFlags struct {
	address, zone string
	bootTime      time.Duration
	quota         int
	copyProject   bool

	soldOut, firewalls, networks, subnets, sshKeys, placementGroups, snapshots, primaryIPs []string
}

func newSimulateCommand(getenv func(string) string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "simulate",
		Short: "Serve a simulated Hetzner API to rehearse a configuration against",
		Long: `Serve a simulated Hetzner API on loopback. It accepts any token and buys nothing.

Its project has the firewalls cluster, edge and db, the network k8s with the subnets
10.0.0.0/24 and 10.0.1.0/24, the SSH key ops, the placement group spread, snapshots
labelled os=talos, and the common server types and system images. With --copy-project
it holds a copy of your own project instead. Other flags add to either; a number is
taken as an id.`,
		Example: `  hetzner-autoscaler simulate --sold-out=cx23:fsn1 --firewall=web --network=prod &
  export HCLOUD_ENDPOINT=http://127.0.0.1:8080/v1 HCLOUD_TOKEN=any
  hetzner-autoscaler validate --nodes=0:10:cx23:fsn1:workers

  HCLOUD_TOKEN=<a read-only token> hetzner-autoscaler simulate --copy-project &
  curl -X PUT -d 0 http://127.0.0.1:8080/simulator/stock/cx23/fsn1
  curl -d x86:os=talos http://127.0.0.1:8080/simulator/snapshots`,
		Args: cobra.NoArgs,
	}
	var f simulateFlags
	flags := cmd.Flags()
	flags.StringVar(&f.address, "address", "127.0.0.1:8080", "where to listen; loopback only")
	flags.BoolVar(&f.copyProject, "copy-project", false,
		"start as a copy of the project that HCLOUD_TOKEN and HCLOUD_ENDPOINT name, which is only read")
	flags.DurationVar(&f.bootTime, "boot-time", 15*time.Second, "how long a server takes to run")
	flags.StringSliceVar(&f.soldOut, "sold-out", nil,
		"a type that is out of stock, as <type> or <type>:<location>; repeatable")
	flags.IntVar(&f.quota, "quota", simulator.Unlimited, "how many servers the project may hold; -1 is no limit")
	flags.StringArrayVar(&f.firewalls, "firewall", nil, "add a firewall, by name or id; repeatable")
	flags.StringArrayVar(&f.sshKeys, "ssh-key", nil, "add an SSH key, by name or id; repeatable")
	flags.StringArrayVar(&f.placementGroups, "placement-group", nil, "add a placement group, by name or id; repeatable")
	flags.StringArrayVar(&f.networks, "network", nil, "add a network, by name or id; repeatable")
	flags.StringSliceVar(&f.subnets, "subnet", []string{"10.0.0.0/24"}, "a subnet of each added network; repeatable")
	flags.StringVar(&f.zone, "network-zone", "eu-central", "the network zone of each added network")
	flags.StringArrayVar(&f.snapshots, "snapshot", nil,
		"add a snapshot, as x86:<id or labels> or arm:<id or labels>; repeatable")
	flags.StringArrayVar(&f.primaryIPs, "primary-ip", nil, "add an IPv4 Primary IP, as <location>:<labels>; repeatable")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cloud, err := f.cloud(cmd.Context(), getenv)
		if err != nil {
			return err
		}
		endpoint, stop, err := cloud.Listen(cmd.Context(), f.address)
		if err != nil {
			return fmt.Errorf("--address: %w", err)
		}
		defer stop()
		fmt.Fprint(cmd.OutOrStdout(), f.banner(cloud, endpoint))
		<-cmd.Context().Done()
		return nil
	}
	return cmd
}

func (f *simulateFlags) banner(cloud *simulator.Cloud, endpoint string) string {
	holds := "It holds a sample project and only part of Hetzner's catalogue, so what is\n" +
		"missing here may well exist at Hetzner; --copy-project rehearses your own project."
	if f.copyProject {
		holds = fmt.Sprintf("It holds a copy of your project (servers: %d), without its stock\n"+
			"or quota. Nothing done here reaches the real one.", len(cloud.Servers()))
	}
	host := strings.TrimSuffix(endpoint, simulator.BasePath)
	return fmt.Sprintf(`This cloud is simulated. %s
To change stock, send 0, another number or unlimited:
curl -X PUT -d 0 %s%s/cx23/fsn1
To see what else you can change:
curl %s%s
To use it:
export %s=%s %s=any
`, holds, host, simulator.StockPath, host, simulator.ControlPath, config.EnvEndpoint, endpoint, config.EnvToken)
}

func copyProject(ctx context.Context, cloud *simulator.Cloud, getenv func(string) string) error {
	token, endpoint, err := config.LoadAccess(getenv)
	if err != nil {
		return err
	}
	api := hetznerapi.New(hetznerapi.Options{Endpoint: endpoint, Token: token})
	if err := cloud.CopyProject(ctx, api); err != nil {
		return fmt.Errorf("%w; check %s and %s", err, config.EnvToken, config.EnvEndpoint)
	}
	return nil
}

func (f *simulateFlags) cloud(ctx context.Context, getenv func(string) string) (*simulator.Cloud, error) {
	cloud := simulator.New(simulator.Options{BootTime: f.bootTime})
	if !f.copyProject {
		cloud.AddSampleProject()
	} else if err := copyProject(ctx, cloud, getenv); err != nil {
		return nil, fmt.Errorf("--copy-project: %w", err)
	}
	cloud.SetQuota(f.quota)

	var errs []error
	if f.bootTime < 0 || f.quota < simulator.Unlimited {
		errs = append(errs, errors.New("--boot-time and --quota cannot be negative"))
	}
	for _, offer := range f.soldOut {
		serverType, location, _ := strings.Cut(strings.ToLower(strings.TrimSpace(offer)), ":")
		if !cloud.SellOut(serverType, location) {
			errs = append(errs, fmt.Errorf(
				"--sold-out=%s: the simulator has no such type, or not there; write it like cx23 or cx23:fsn1", offer))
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
		if _, err := cloud.AddSnapshotSpec(snapshot); err != nil {
			errs = append(errs, fmt.Errorf("--snapshot=%s: %w", snapshot, err))
		}
	}
	for _, address := range f.primaryIPs {
		if _, err := cloud.AddPrimaryIPSpec(address); err != nil {
			errs = append(errs, fmt.Errorf("--primary-ip=%s: %w", address, err))
		}
	}
	return cloud, errors.Join(errs...)
}

func addEach(refs []string, add func(id int64, name string)) {
	for _, ref := range refs {
		id, _ := strconv.ParseInt(ref, 10, 64) // For a name it is 0, which picks a free id.
		add(id, ref)
	}
}
