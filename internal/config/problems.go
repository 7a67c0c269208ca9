package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
)

// Severity says what a Problem does to start-up.
type Severity string

// The severities, mildest first.
const (
	// Notice never stops start-up: it may appear without anyone touching the
	// configuration, and a change on Hetzner's side must not cause a crash loop.
	Notice Severity = "notice"
	// Warning stops start-up under HCLOUD_STRICT.
	Warning Severity = "warning"
	// CannotGrow keeps one node group from ordering servers.
	CannotGrow Severity = "cannot-grow"
	// Fatal stops start-up.
	Fatal Severity = "error"
)

// Problem is one mistake: where it is, what is wrong, and the way out.
type Problem struct {
	Severity Severity `json:"severity"`
	Where    string   `json:"where"`
	Message  string   `json:"message"`
}

func (p Problem) Error() string { return p.Where + ": " + p.Message }

// Stops reports whether p stops start-up.
func (p Problem) Stops(strict bool) bool {
	return p.Severity == Fatal || strict && p.Severity == Warning
}

// Labelled returns the problem as a line that begins with its severity.
func (p Problem) Labelled(strict bool) string {
	if strict && p.Severity == Warning {
		return "error under " + EnvStrict + ": " + p.Error()
	}
	return string(p.Severity) + ": " + p.Error()
}

// Problems collects mistakes, so that one run reports them all.
type Problems []Problem

// maxProblems of each severity are kept. A longer report helps nobody, and the
// bound keeps Addf's search for repeats short.
const maxProblems = 50

// Addf records a problem, once however many pools run into it. Past
// maxProblems, one problem of the same severity stands for all the rest.
func (ps *Problems) Addf(severity Severity, where, format string, args ...any) {
	count := ps.count(severity)
	if count > maxProblems {
		return
	}
	switch p := (Problem{severity, where, fmt.Sprintf(format, args...)}); {
	case slices.Contains(*ps, p):
	case count == maxProblems:
		*ps = append(*ps, Problem{
			severity, "and more", fmt.Sprintf("only the first %d of this kind are shown", maxProblems),
		})
	default:
		*ps = append(*ps, p)
	}
}

func (ps Problems) count(severity Severity) int {
	return lo.CountBy(ps, func(p Problem) bool { return p.Severity == severity })
}

// within reports whether path is outer, or a place inside it.
func within(path, outer string) bool {
	rest, ok := strings.CutPrefix(path, outer)
	return ok && (rest == "" || rest[0] == '.' || rest[0] == '[')
}

// Without returns the problems that are not about where.
func (ps Problems) Without(where string) Problems {
	return slices.DeleteFunc(slices.Clone(ps), func(p Problem) bool { return p.Where == where })
}

// Err is nil unless a problem stops start-up. It then lists every problem, a line each.
func (ps Problems) Err(strict bool) error {
	if !slices.ContainsFunc(ps, func(p Problem) bool { return p.Stops(strict) }) {
		return nil
	}
	return errors.Join(lo.Map(ps, func(p Problem, _ int) error { return errors.New(p.Labelled(strict)) })...)
}

// Listed joins names in order for a message, and cuts a long list short.
func Listed(names []string) string {
	const most = 30
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	for i, name := range names {
		names[i] = clip(name)
	}
	switch {
	case len(names) == 0:
		return "none"
	case len(names) > most:
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

// ListedPools is Listed for the names of pools.
func ListedPools(pools []*Pool) string {
	return Listed(lo.Map(pools, func(p *Pool, _ int) string { return p.Name }))
}

// clip cuts text of any length down to what a message can hold.
func clip(text string) string { return lo.Ellipsis(text, 128) }
