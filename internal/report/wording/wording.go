// Package wording is how the reports say counts, lists, times and money.
package wording

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"strings"
	"text/tabwriter"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/resolve"
)

// The text shows at most this many rows of a list. JSON has them all.
const (
	MostRows        = 20
	MostRowsPerPool = 5
)

// NewTable aligns the cells that tabs separate.
func NewTable(w io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(w, 0, 0, 2, ' ', 0) }

// ListOrNone joins names with commas.
func ListOrNone(names ...string) string { return cmp.Or(strings.Join(names, ", "), "none") }

// Some names the first few of a list.
func Some(names []string) string {
	const most = 3
	if len(names) <= most {
		return ListOrNone(names...)
	}
	return fmt.Sprintf("%s and %d more", ListOrNone(names[:most]...), len(names)-most)
}

// Count gives a number and its noun, such as "2 servers".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// Money is "unknown" without a currency, since prices could not be read.
func Money(amount float64, currency string) string {
	if currency == "" {
		return "unknown"
	}
	return fmt.Sprintf("%.2f %s", amount, currency)
}

// Span is a duration as kubectl shows it.
func Span(d time.Duration) string { return duration.HumanDuration(max(d, 0)) }

// Age is the span from then until now.
func Age(now, then time.Time) string { return Span(now.Sub(then)) }

// Lasting is empty if the start is not known.
func Lasting(now, since time.Time) string {
	if since.IsZero() {
		return ""
	}
	return " for " + Age(now, since)
}

// OneLine turns each run of white space into one space.
func OneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// Counted gives the number of servers, and the first few names.
func Counted(names []string) string {
	return fmt.Sprintf("%s (%s)", Count(len(names), "server"), Some(names))
}

// Prefixed is empty if the text is.
func Prefixed(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + text
}

// WriteFirst writes the first few lines, and then how many it left out.
func WriteFirst(w io.Writer, most int, prefix string, lines []string) {
	for _, line := range lines[:min(most, len(lines))] {
		fmt.Fprintln(w, prefix+line)
	}
	if len(lines) > most {
		fmt.Fprintf(w, "%s%d more, which --output=json lists\n", prefix, len(lines)-most)
	}
}

// WriteProblems writes one line for each.
func WriteProblems(w io.Writer, problems config.Problems, strict bool) {
	for _, p := range problems {
		fmt.Fprintln(w, p.Labelled(strict))
	}
}

// Cents rounds an amount of money.
func Cents(amount float64) float64 { return math.Round(amount*100) / 100 }

// FourPlaces is as exact as Hetzner's hourly prices.
func FourPlaces(amount float64) float64 { return math.Round(amount*1e4) / 1e4 }

// Currency is empty if prices could not be read.
func Currency(p *resolve.Config) string {
	if p.Prices == nil {
		return ""
	}
	return p.Prices.Currency
}
