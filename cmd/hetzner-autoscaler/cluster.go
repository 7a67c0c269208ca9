package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	hetzner "github.com/hetznerautoscaler/hetzner-autoscaler"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/command/remote"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview/watch"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/project"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/sidecar/serve"
)

// clusterFlags are how status and plan reach the cluster.
type clusterFlags struct {
	flags  *pflag.FlagSet
	serve  *serve.Options
	getenv func(string) string
	named  remote.Target
}

// addClusterFlags adds kubectl's flags to serve's. getenv is the person's environment, and not the chart's.
func addClusterFlags(cmd *cobra.Command, opts *serve.Options, getenv func(string) string) *clusterFlags {
	c := &clusterFlags{flags: cmd.Flags(), serve: opts, getenv: getenv}
	c.flags.Lookup("kubeconfig").Usage = "how to reach the cluster; by default $KUBECONFIG or ~/.kube/config"
	c.flags.StringVar(&c.named.Context, "context", "", "the kubeconfig's context; by default its current one")
	c.flags.StringVarP(&c.named.Namespace, "namespace", "n", "",
		"the autoscaler's namespace; by default the context's, then kube-system, then all")
	c.flags.StringVar(&c.named.Pod, "pod", "", "the autoscaler's Pod; by default the one that leads")
	return c
}

func (c *clusterFlags) target() remote.Target {
	target := c.named
	target.Kubeconfig = c.serve.Cluster.Kubeconfig
	return target
}

func (c *clusterFlags) connect() (*remote.Cluster, error) {
	return remote.Connect(c.target(), c.getenv)
}

// look reads the cluster. One that nobody has asked for may be away: the result then has no view, and says why.
func (c *clusterFlags) look(ctx context.Context) (project.Cluster, error) {
	if !c.serve.Cluster.Watch {
		return project.Cluster{}, nil
	}
	cluster, err := c.connect()
	var seen project.Cluster
	if err == nil {
		seen, err = c.read(ctx, cluster)
	}
	switch {
	case err == nil, c.target().IsGiven():
		return seen, err
	case !errors.Is(err, remote.ErrNoKubeconfig):
		seen.Notices.Addf(config.Notice, "--kubeconfig", "the Nodes are not known: %v", err)
	}
	return seen, nil
}

func (c *clusterFlags) read(ctx context.Context, cluster *remote.Cluster) (project.Cluster, error) {
	identity, err := watch.ReadIdentity(ctx, cluster.Client)
	if err != nil {
		return project.Cluster{}, fmt.Errorf("context %s: %w", cluster.Context, err)
	}
	seen := project.Cluster{Context: cluster.Context, WasAskedFor: c.target().IsGiven(), Identity: identity}
	if err := cluster.TakeAutoscalerFlags(ctx, unsetAutoscalerFlags(c.flags)); err != nil {
		seen.Notices.Addf(config.Notice, "--namespace", "the autoscaler's flags are taken to be the defaults: %v", err)
	}
	seen.Drains = c.serve.Provider.Drains
	if seen.View, err = watch.Once(ctx, cluster.Client, c.serve.Provider.TransientTaints); err != nil {
		return project.Cluster{}, fmt.Errorf("context %s: %w", cluster.Context, err)
	}
	return seen, nil
}

// unsetAutoscalerFlags returns those of the autoscaler's flags that the command has, and was not given.
func unsetAutoscalerFlags(flags *pflag.FlagSet) *pflag.FlagSet {
	all, unset := pflag.NewFlagSet("", pflag.ContinueOnError), pflag.NewFlagSet("", pflag.ContinueOnError)
	serve.AddAutoscalerFlags(all, &hetzner.Options{})
	all.VisitAll(func(flag *pflag.Flag) {
		if own := flags.Lookup(flag.Name); !own.Changed {
			unset.AddFlag(own)
		}
	})
	return unset
}
