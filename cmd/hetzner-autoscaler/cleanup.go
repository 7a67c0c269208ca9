package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/command/cleanup"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hetznerapi"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview/watch"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/sidecar/serve"
)

var errNoCluster = errors.New("no cluster was named, so nothing was deleted; " +
	"give --cluster=IDENTITY, --kubeconfig=FILE, or --unlabelled for the servers without an identity")

type cleanupFlags struct {
	cluster, kubeconfig     string
	pools                   []string
	unlabelled, trials, yes bool
}

func newCleanupCommand(getenv func(string) string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cleanup",
		Short: "List the servers that a cluster has bought, and delete them with --yes",
		Long: `List the servers of one cluster's pools and trials, with their cost. With --yes,
delete them, without a drain. Protected servers are spared. Stop the autoscaler
first, or it buys new ones.

It needs only HCLOUD_TOKEN, so it works when the cluster is gone, and it can be run
again. It never guesses the cluster. Without --cluster, --kubeconfig, --unlabelled
or HCLOUD_CLUSTER_NAME, it lists the identities that it finds.`,
		Example: `  hetzner-autoscaler cleanup
  hetzner-autoscaler cleanup --cluster=production
  hetzner-autoscaler cleanup --cluster=production --yes

  # Only what try has left behind
  hetzner-autoscaler cleanup --kubeconfig ~/.kube/config --trials --yes`,
		Args: cobra.NoArgs,
	}
	var f cleanupFlags
	flags, output := cmd.Flags(), addOutputFlag(cmd)
	flags.StringVar(&f.cluster, "cluster", "", "the cluster's identity: its servers' label "+config.ClusterLabel)
	flags.StringVar(&f.kubeconfig, "kubeconfig", "", "read the identity of a cluster that has no name from the cluster")
	flags.BoolVar(&f.unlabelled, "unlabelled", false, "the servers without an identity, whichever cluster they are in")
	flags.StringArrayVar(&f.pools, "pool", nil, "only this pool; repeatable")
	flags.BoolVar(&f.trials, "trials", false, "only the servers that try has bought")
	flags.BoolVar(&f.yes, "yes", false, "delete the servers")
	cmd.MarkFlagsMutuallyExclusive("cluster", "kubeconfig", "unlabelled")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		token, endpoint, err := config.LoadAccess(getenv)
		if err != nil {
			return err
		}
		selection, err := f.selection(cmd, getenv)
		if err != nil {
			return err
		}
		api := hetznerapi.New(hetznerapi.Options{Endpoint: endpoint, Token: token})
		survey, err := cleanup.Read(cmd.Context(), api, selection)
		if err != nil {
			return err
		}
		err = f.carryOut(cmd.Context(), api, survey, output.prose(cmd))
		if *output == formatJSON {
			err = errors.Join(err, output.write(cmd.OutOrStdout(), survey))
		}
		return err
	}
	return cmd
}

// selection returns nil if no cluster is named.
func (f cleanupFlags) selection(cmd *cobra.Command, getenv func(string) string) (_ *cleanup.Selection, err error) {
	selection := &cleanup.Selection{Pools: f.pools, TrialsOnly: f.trials}
	switch name := strings.TrimSpace(getenv(config.EnvClusterName)); {
	case slices.Contains(f.pools, ""):
		return nil, errors.New("--pool is empty; give a pool's name, or leave the flag out for all pools")
	case f.unlabelled:
	case f.cluster != "":
		selection.Cluster = config.Identity(f.cluster)
	case cmd.Flags().Changed("cluster"), cmd.Flags().Changed("kubeconfig") && f.kubeconfig == "":
		return nil, errNoCluster // A script's variable was unset. The environment may name another cluster.
	case f.kubeconfig != "" && name != "":
		return nil, fmt.Errorf("--kubeconfig and %s may mean different clusters; give --cluster, or unset the variable",
			config.EnvClusterName)
	case f.kubeconfig != "":
		selection.Cluster, err = identityIn(cmd.Context(), f.kubeconfig)
	case name != "":
		selection.Cluster = config.Identity(name)
	default:
		return nil, nil
	}
	return selection, err
}

func (f cleanupFlags) carryOut(ctx context.Context, api *hetznerapi.Client, survey *cleanup.Survey, w io.Writer) error {
	if err := survey.WriteText(w); err != nil {
		return err
	}
	switch {
	case survey.Selection == nil && f.yes:
		return errNoCluster
	case survey.Selection == nil && len(survey.Others) > 0:
		fmt.Fprintln(w, "\nTo list the servers of one, add --cluster=IDENTITY or --unlabelled.")
	case len(survey.Servers) == 0:
	case f.yes:
		fmt.Fprintln(w)
		return survey.Delete(ctx, api, w)
	default:
		fmt.Fprintln(w, "\nNothing was deleted. To delete the servers above without a drain, add --yes.")
	}
	return nil
}

func identityIn(ctx context.Context, kubeconfig string) (config.Identity, error) {
	client, err := serve.KubeconfigClient(kubeconfig)
	if err != nil {
		return "", err
	}
	identity, err := watch.ReadIdentity(ctx, client)
	if err != nil {
		return "", fmt.Errorf("%w; if the cluster is gone, run cleanup without --kubeconfig to list the identities",
			err)
	}
	return identity, nil
}
