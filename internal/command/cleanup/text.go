package cleanup

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/wording"
)

// WriteText lists every selected server, since each is about to be deleted, and sums the others up.
func (s *Survey) WriteText(w io.Writer) error {
	table := wording.NewTable(w)
	switch {
	case s.Selection != nil:
		s.writeSelected(table)
		if len(s.Others) > 0 {
			fmt.Fprintln(table, "\nThese are left alone:")
		}
	case len(s.Others) == 0:
		fmt.Fprintln(table, "The project has no server of a pool or a trial.")
	}
	if len(s.Others) > 0 {
		fmt.Fprintln(table, "CLUSTER\tSERVERS\tA MONTH\tPOOLS")
	}
	for _, c := range s.Others {
		fmt.Fprintf(table, "%s\t%d\t%s\t%s\n",
			cmp.Or(c.Identity, "(unlabelled)"), c.Servers, s.money(c.MonthlyCost), config.Listed(c.Pools))
	}
	return table.Flush()
}

func (s *Survey) writeSelected(table io.Writer) {
	fmt.Fprintf(table, "%s: %s, %s a month\n", s.Selection, wording.Count(len(s.Servers), "server"), s.cost(s.Servers))
	if len(s.Servers) > 0 {
		fmt.Fprintln(table, "SERVER\tID\tPOOL\tTYPE\tLOCATION\tA MONTH")
	}
	for _, server := range s.Servers {
		pool, cost := server.Pool, s.money(server.MonthlyCost)
		if server.Trial {
			pool += " (trial)"
		}
		if server.Protected {
			cost += ", protected"
		}
		fmt.Fprintf(table, "%s\t%d\t%s\t%s\t%s\t%s\n",
			server.Name, server.ID, pool, server.ServerType, server.Location, cost)
	}
}

func (s *Selection) String() string {
	text := "Cluster " + string(s.Cluster)
	if s.Cluster == "" {
		text = "Without the label " + config.ClusterLabel
	}
	if len(s.Pools) > 0 {
		text += ", pool " + strings.Join(s.Pools, " or ")
	}
	if s.TrialsOnly {
		text += ", trials only"
	}
	return text
}

func (s *Server) fate() string {
	switch s.Outcome {
	case Protected:
		return "spared, as it is protected"
	case Relabelled:
		return "spared, as its labels have changed"
	case Failed:
		return "not deleted: " + s.Error
	default:
		return string(s.Outcome)
	}
}

func (s *Survey) summary() string {
	deleted := s.with(Deleted)
	text := fmt.Sprintf("Deleted %d of %s, which saves %s a month.",
		len(deleted), wording.Count(len(s.Servers), "server"), s.cost(deleted))
	if protected := s.with(Protected); len(protected) > 0 {
		text += fmt.Sprintf("\nStill billed at %s a month: %s with protection. To delete one, first run\n"+
			"  hcloud server disable-protection %d delete rebuild",
			s.cost(protected), wording.Count(len(protected), "server"), protected[0].ID)
	}
	return text
}

func (s *Survey) cost(of []*Server) string { return s.money(monthlyCost(of)) }

func (s *Survey) money(amount float64) string {
	if s.Currency == "" {
		return "an unknown amount"
	}
	return fmt.Sprintf("%.2f %s", amount, s.Currency)
}
