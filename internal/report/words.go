package report

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy"
)

// The text shows at most this many rows of a list. JSON has them all.
const (
	mostRows        = 20
	mostRowsPerPool = 5
)

func newTable(w io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(w, 0, 0, 2, ' ', 0) }

func listOrNone(names ...string) string { return cmp.Or(strings.Join(names, ", "), "none") }

// some names the first few of a list.
func some(names []string) string {
	const most = 3
	if len(names) <= most {
		return listOrNone(names...)
	}
	return fmt.Sprintf("%s and %d more", listOrNone(names[:most]...), len(names)-most)
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

func money(amount float64, currency string) string {
	if currency == "" {
		return "unknown"
	}
	return fmt.Sprintf("%.2f %s", amount, currency)
}

func span(d time.Duration) string { return duration.HumanDuration(max(d, 0)) }

func age(now, then time.Time) string { return span(now.Sub(then)) }

// lasting is empty if the start is not known.
func lasting(now, since time.Time) string {
	if since.IsZero() {
		return ""
	}
	return " for " + age(now, since)
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// label names a pool's choice by its rank, which leaves the sizes out.
func (r Role) label(rank int) string {
	switch r {
	case FirstChoice:
		return "first choice"
	case Size:
		return "size"
	case Fallback:
		return fmt.Sprint("fallback ", rank)
	case AutoFallback:
		return fmt.Sprint("fallback ", rank, ", automatic")
	default:
		return "left over"
	}
}

// counted gives the number of servers, and the first few names.
func counted(names []string) string {
	return fmt.Sprintf("%s (%s)", count(len(names), "server"), some(names))
}

func namesOf(members []policy.Member) string {
	return some(each(members, func(m policy.Member) string { return m.Name }))
}

func prefixed(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + text
}

func suffixed(text, suffix string) string {
	if text == "" {
		return ""
	}
	return text + suffix
}

func writeFirst(w io.Writer, most int, prefix string, lines []string) {
	for _, line := range lines[:min(most, len(lines))] {
		fmt.Fprintln(w, prefix+line)
	}
	if len(lines) > most {
		fmt.Fprintf(w, "%s%d more, which --output=json lists\n", prefix, len(lines)-most)
	}
}

func writeProblems(w io.Writer, problems config.Problems, strict bool) {
	for _, p := range problems {
		fmt.Fprintln(w, p.Labelled(strict))
	}
}
