package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"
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

func (ps Problems) count(severity Severity) (n int) {
	for i := range ps {
		if ps[i].Severity == severity {
			n++
		}
	}
	return n
}

// stopAt reports whether the value at path, or one around it, is already an error.
func (ps Problems) stopAt(path string) bool {
	return slices.ContainsFunc(ps, func(p Problem) bool { return p.Severity == Fatal && within(path, p.Where) })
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
	lines := make([]error, len(ps))
	for i, p := range ps {
		lines[i] = errors.New(p.Labelled(strict))
	}
	return errors.Join(lines...)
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

// clip cuts text of any length down to what a message can hold.
func clip(text string) string {
	const longest = 128
	if len(text) <= longest {
		return text
	}
	return strings.ToValidUTF8(text[:longest], "") + "..."
}
