package try

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/samber/lo"
	"sigs.k8s.io/yaml"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/wording"
)

// WriteOffer says what Run would buy, and what that costs.
func (t *Trial) WriteOffer(w io.Writer) {
	r, spec := t.newResult(), t.spec
	fmt.Fprintf(w, "This buys one %s in %s for pool %s, with image %s.\n", r.ServerType, r.Location, r.Pool, r.Image)
	firewalls := lo.Map(spec.Firewalls, func(f *hcloud.ServerCreateFirewall, _ int) string { return f.Firewall.Name })
	fmt.Fprintf(w, "Firewalls: %s.\n", config.Listed(firewalls))
	for _, notice := range t.notices {
		fmt.Fprintln(w, notice)
	}
	fmt.Fprintf(w, "It costs %s, and Hetzner bills each hour that has begun.\n", r.price())
	if t.opts.Cluster == nil {
		fmt.Fprintln(w, "Without --kubeconfig the trial stops once the server runs. It cannot cordon or check a Node.")
	} else {
		fmt.Fprintf(w, "Its Node is awaited in the cluster of context %s.\n", t.opts.Context)
	}
	if t.opts.Keep {
		fmt.Fprintln(w, "The server is kept, and billed until you delete it.")
	} else {
		fmt.Fprintf(w, "The server is deleted when the trial ends, after %s at the latest.\n", t.opts.Timeout)
	}
}

func (r *Result) price() string {
	if r.Currency == "" {
		return "an unknown amount"
	}
	return fmt.Sprintf("%.4f %s an hour", r.HourlyCost, r.Currency)
}

func (s Step) String() string {
	return strings.TrimRight(fmt.Sprintf("%7s  %-15s  %s", time.Duration(s.Seconds)*time.Second, s.Name, s.Detail), " ")
}

// WriteText says what the trial has shown. The steps were told as they came.
func (r *Result) WriteText(w io.Writer) error {
	fmt.Fprintf(w, "\n%s\n", r.headline())
	if r.Error != "" {
		fmt.Fprintln(w, r.Error)
	}
	if len(r.LikelyCauses) > 0 {
		fmt.Fprintln(w, "\nThe causes to check, in order:")
	}
	for i, cause := range r.LikelyCauses {
		fmt.Fprintf(w, "  %d. %s\n", i+1, cause)
	}
	if r.Comparison != nil && len(r.Comparison.Differences) > 0 {
		if err := r.Comparison.writeText(w); err != nil {
			return err
		}
	}
	r.writeAccess(w)
	r.writeRemains(w)
	return nil
}

func (r *Result) headline() string {
	switch r.Outcome {
	case Passed:
		return "Passed: the Node was Ready, and has what the template promises."
	case OnlyRunning:
		return "The server ran. Whether it joins the cluster was not checked; give --kubeconfig for that."
	case Differs:
		return "Failed: the Node was Ready, but it is not what the template promises."
	case NotJoined:
		return "Failed: the server was no Ready Node in time. It got as far as: " + r.furthestStep() + "."
	case NotDelivered:
		return "Failed: there is no server to try."
	default:
		return "The trial was cut short. It got as far as: " + r.furthestStep() + "."
	}
}

func (r *Result) furthestStep() string {
	for _, step := range slices.Backward(r.Steps) {
		if step.Name != Drained && step.Name != Deleted {
			return string(step.Name)
		}
	}
	return "ordered"
}

func (c *Comparison) writeText(w io.Writer) error {
	table := wording.NewTable(w)
	fmt.Fprintln(table, "\n\tWHAT\tTEMPLATE\tNODE")
	for _, d := range c.Differences {
		weight := "note"
		if d.Fails {
			weight = "wrong"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", weight, d.What, cmp.Or(d.Template, "(none)"), cmp.Or(d.Node, "(none)"))
	}
	settings, err := yaml.Marshal(c.Settings)
	if err != nil {
		return err
	}
	fmt.Fprintf(table, "\nCorrect the pool's cloudInit, or else describe this Node in its entry:\n\n%s\n", settings)
	return table.Flush()
}

func (r *Result) writeAccess(w io.Writer) {
	if r.Server == nil || r.Outcome != NotJoined && !r.Kept {
		return
	}
	if r.Kept {
		fmt.Fprintln(w, "\nTo look inside it:")
	} else {
		fmt.Fprintln(w, "\nTo look inside, run this again with --keep. For this server that would have been:")
	}
	switch s := r.Server; {
	case !r.hasKeys:
		fmt.Fprintf(w, "  hcloud server reset-password %d   # the pool has no SSH key; log in at the console\n", s.ID)
	case s.Address != "":
		fmt.Fprintf(w, "  ssh root@%s\n", s.Address)
	default:
		fmt.Fprintf(w, "  ssh -J HOST_IN_THE_NETWORK root@%s\n", s.PrivateAddress)
	}
	fmt.Fprintln(w, "  cloud-init status --long; tail -n 50 /var/log/cloud-init-output.log; journalctl -b -p warning")
	if r.Node != "" {
		fmt.Fprintf(w, "  kubectl describe node %s\n", r.Node)
	}
}

func (r *Result) writeRemains(w io.Writer) {
	switch {
	case r.Kept:
		fmt.Fprintf(w, "\nServer %s is kept, and costs %s. To delete it:\n", r.Server.Name, r.price())
	case r.LeftBehind != "":
		fmt.Fprintf(w, "\nLeft behind at %s: %s\nTo delete it:\n", r.price(), r.LeftBehind)
	default:
		return
	}
	const drain = "  kubectl drain %s --ignore-daemonsets --delete-emptydir-data%s\n"
	switch {
	case r.Node != "":
		fmt.Fprintf(w, drain, r.Node, "")
	case r.Server != nil:
		fmt.Fprintf(w, drain, r.Server.Name, "   # if it has joined by then; nothing cordons it")
	}
	fmt.Fprintf(w, "  %s\n", r.cleanup)
}
