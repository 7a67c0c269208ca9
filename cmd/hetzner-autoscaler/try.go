package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os/signal"
	"regexp"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/command/remote"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/command/try"
)

var (
	errDeclined   = errors.New("nothing was bought; answer yes, or give --yes")
	errNotTried   = errors.New("the trial did not come to an end")
	errDiffers    = errors.New("the Node is not what its pool's template promises")
	errNotJoined  = errors.New("the server did not become a Ready Node")
	errLeftBehind = errors.New("the server could not be removed, and is billed")
)

// onlyForServe matches the flags that try takes only so that serve's command line can be pasted.
var onlyForServe = regexp.MustCompile(`address$|^(expander|tls|skip-nodes|watch)-|^insecure$`)

func newTryCommand(getenv func(string) string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "try POOL",
		Short: "Buy one server of a pool, check its Node, and delete it",
		Long: `Buy one server exactly as a scale-up would, follow it until its Node is Ready,
compare that Node with the pool's template, and delete the server. It says what that
costs, and asks first.

Without --kubeconfig or --context it stops once the server runs.

A running autoscaler neither counts nor deletes the server. Its Node is cordoned at
once, and drained before it goes. Ctrl-C removes it too.

It reads the same configuration as validate, and needs a token that may write. It
exits with 0 if the trial passed, 2 if the Node differs from the template, 3 if there
was no Ready Node in time, 4 if the server is left behind, and 1 for anything else.`,
		Example: `  hetzner-autoscaler try workers --values values.yaml --kubeconfig ~/.kube/config

  # A fallback, left running for a look inside
  hetzner-autoscaler try workers --kubeconfig ~/.kube/config --choice=cpx32:nbg1 --keep

  # As a gate in an image pipeline
  hetzner-autoscaler try workers --kubeconfig ~/.kube/config --image=123456 --yes --output=json`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("name one pool, as in: hetzner-autoscaler try workers")
			}
			return nil
		},
	}
	var opts try.Options
	check, flags := addCheckFlags(cmd, getenv), cmd.Flags()
	flags.VisitAll(func(flag *pflag.Flag) { flag.Hidden = onlyForServe.MatchString(flag.Name) })
	flags.Lookup("kubeconfig").Usage = "the file that says how to reach the cluster that the server is to join"
	kubeContext := flags.String("context", "", "the context of --kubeconfig, or else of kubectl's own files")
	flags.StringVar(&opts.Choice, "choice", "",
		"one of the pool's sizes or fallbacks: a type, a location, or type:location")
	flags.StringVar(&opts.Image, "image", "", "an image's id, name or label selector, in place of the pool's")
	flags.DurationVar(&opts.Timeout, "timeout", 0,
		"how long to wait for a Ready Node; by default, as long as the autoscaler")
	flags.BoolVar(&opts.Keep, "keep", false, "leave the server, for debugging")
	yes := flags.Bool("yes", false, "buy without asking")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := rejectEmpty(cmd, "kubeconfig", "context", "choice", "image"); err != nil {
			return err
		}
		if opts.Timeout < 0 {
			return errors.New("--timeout is negative; write one such as 10m")
		}
		opts.Pool, opts.Source, opts.Progress = args[0], check.source(), check.output.prose(cmd)
		opts.Transient = check.Provider.TransientTaints
		// The cluster is never guessed. In the wrong one, the real Node would be neither cordoned nor drained.
		if target := (remote.Target{Kubeconfig: check.Cluster.Kubeconfig, Context: *kubeContext}); target.IsGiven() {
			cluster, err := remote.Connect(target, getenv)
			if err != nil {
				return err
			}
			opts.Context, opts.Cluster = cluster.Context, cluster.Client
		}
		trial, err := try.Prepare(cmd.Context(), opts)
		if err != nil {
			return err
		}
		trial.WriteOffer(opts.Progress)
		if !*yes && !confirm(cmd.Context(), cmd.InOrStdin(), opts.Progress) {
			return errDeclined
		}
		fmt.Fprintln(opts.Progress)

		// Neither a terminal that closes nor a pipe that Ctrl-C breaks may end the process before the server is gone.
		signal.Ignore(syscall.SIGPIPE)
		ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGHUP)
		defer stop()
		result := trial.Run(ctx)
		return errors.Join(check.output.write(cmd.OutOrStdout(), result), errorOf(result))
	}
	return cmd
}

// rejectEmpty keeps a script's unset variable from passing for a flag that was left out.
func rejectEmpty(cmd *cobra.Command, names ...string) error {
	for _, name := range names {
		if flag := cmd.Flags().Lookup(name); flag.Changed && flag.Value.String() == "" {
			return fmt.Errorf("--%s is empty; give it a value, or leave it out", name)
		}
	}
	return nil
}

func confirm(ctx context.Context, in io.Reader, out io.Writer) bool {
	fmt.Fprint(out, "Buy it? [y/N] ")
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(in).ReadString('\n') // No answer is no.
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		return answer == "y" || answer == "yes"
	case <-ctx.Done():
		return false
	}
}

func errorOf(result *try.Result) error {
	if result.LeftBehind != "" {
		return errLeftBehind
	}
	switch result.Outcome {
	case try.Passed, try.OnlyRunning:
		return nil
	case try.Differs:
		return errDiffers
	case try.NotJoined:
		return errNotJoined
	default:
		return errNotTried
	}
}
