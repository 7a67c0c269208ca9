package config

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // The image has no zone files.

	"github.com/samber/lo"
)

const (
	day  = 24 * time.Hour
	week = 7 * day
	// clockChangeStep divides the time of every change to or from daylight saving.
	clockChangeStep = 15 * time.Minute

	windowExample = `"Mon-Thu 08:00-16:00"`
)

// Windows are the times of the week at which replacements may start, by the
// wall clock of one zone. The zero value is always open.
type Windows struct {
	windows []window
	zone    *time.Location
}

// window opens on each of its days, and may close on the day after.
type window struct {
	days         [7]bool // By time.Weekday.
	opens, lasts time.Duration
}

// Contains reports whether a window is open at t, or there are no windows.
func (ws Windows) Contains(t time.Time) bool { return ws.untilOpen(t) == 0 }

// Next returns the next opening, which is t itself if ws contains t.
func (ws Windows) Next(t time.Time) time.Time {
	// The clock may be changed on the way, so look at it again wherever it could be.
	for wait := ws.untilOpen(t); wait > 0; wait = ws.untilOpen(t) {
		nextLook := t.Truncate(clockChangeStep).Add(clockChangeStep)
		t = t.Add(min(wait, nextLook.Sub(t)))
	}
	return t
}

// untilOpen returns how far the wall clock has to go from t.
func (ws Windows) untilOpen(t time.Time) time.Duration {
	if len(ws.windows) == 0 {
		return 0
	}
	t = t.In(ws.zone)
	now := time.Duration(t.Weekday())*day + timeOfDay(t) + t.Sub(t.Truncate(time.Minute))
	wait := week
	for _, w := range ws.windows {
		for weekday, opens := range w.days {
			if !opens {
				continue
			}
			sinceOpening := (week + now - time.Duration(weekday)*day - w.opens) % week
			if sinceOpening < w.lasts {
				return 0
			}
			wait = min(wait, week-sinceOpening)
		}
	}
	return wait
}

// List returns each window in the form that the config takes.
func (ws Windows) List() []string {
	return lo.Map(ws.windows, func(w window, _ int) string { return w.String() })
}

// Zone returns the zone whose clock the windows follow.
func (ws Windows) Zone() *time.Location { return cmp.Or(ws.zone, time.UTC) }

func (w window) String() string {
	closes := w.opens + w.lasts
	if closes > day {
		closes -= day
	}
	var days []string
	for d := time.Monday; d <= time.Saturday+1; d++ {
		if w.days[d%7] {
			days = append(days, (d % 7).String()[:3])
		}
	}
	times := clockText(w.opens) + "-" + clockText(closes)
	if len(days) == len(w.days) {
		return times
	}
	return strings.Join(days, ",") + " " + times
}

// timeOfDay is in whole minutes.
func timeOfDay(t time.Time) time.Duration {
	return time.Duration(t.Hour())*time.Hour + time.Duration(t.Minute())*time.Minute
}

func clockText(d time.Duration) string {
	return fmt.Sprintf("%02d:%02d", d/time.Hour, d%time.Hour/time.Minute)
}

func (l *loader) windows(path string, written ReplaceConfig) Windows {
	var ws Windows
	for i, text := range written.Windows {
		if text == "" {
			continue
		}
		w, err := parseWindow(text)
		if err != nil {
			l.fatalf(fmt.Sprintf("%s.windows[%d]", path, i), "%v", err)
			continue
		}
		ws.windows = append(ws.windows, w)
	}
	zone, ok := loadZone(written.TimeZone)
	if !ok {
		l.fatalf(path+".timeZone",
			"%s is not a time zone; write an IANA name with its capitals, such as Europe/Berlin, or UTC",
			quoteShort(written.TimeZone, "the value"))
	}
	if len(ws.windows) > 0 {
		ws.zone = zone
	}
	return ws
}

// zones keeps one value for each name, so that two loads of a config are equal.
var zones sync.Map

func loadZone(name string) (*time.Location, bool) {
	if strings.EqualFold(name, "UTC") {
		return time.UTC, true
	}
	zone, err := time.LoadLocation(name)
	if err != nil || zone == time.Local { // Local is one zone where validate runs, and another in the pod.
		return time.UTC, false
	}
	first, _ := zones.LoadOrStore(name, zone)
	return first.(*time.Location), true
}

var (
	dashes     = regexp.MustCompile(` ?(\p{Pd}|−| to ) ?`)
	windowForm = regexp.MustCompile(`^(\D*)(\d[^-]*)-([^-]+)$`)
	cronForm   = regexp.MustCompile(`^[\d*][^ :]*( [^ :]+){4,5}$`)
)

func parseWindow(text string) (w window, err error) {
	text = dashes.ReplaceAllString(strings.Join(strings.Fields(text), " "), "-")
	parts := windowForm.FindStringSubmatch(text)
	switch {
	case !strings.ContainsAny(text, "0123456789*"):
		// Not the whole day: YAML cuts [Sat,Sun 22:00-04:00] in two at the comma.
		return w, errors.New(`has no times; write it like "Sat,Sun 00:00-24:00", in quotes if it has a comma`)
	case cronForm.MatchString(text):
		return w, errors.New("is a cron schedule, which says when to start but not when to stop; write it like " +
			windowExample)
	case parts == nil:
		return w, errors.New("is not days and then one range of times; write it like " + windowExample)
	}
	days, daysErr := parseDays(parts[1])
	opens, opensErr := parseClock(parts[2])
	closes, closesErr := parseClock(parts[3])
	switch err := cmp.Or(daysErr, opensErr, closesErr); {
	case err != nil:
		return w, err
	case opens == day:
		return w, errors.New("starts at 24:00, when its day is over; start at 00:00 of the next day")
	case opens == closes:
		return w, errors.New("ends when it starts; write 00:00-24:00 for a whole day")
	case closes < opens:
		closes += day
	}
	return window{days: days, opens: opens, lasts: closes - opens}, nil
}

// parseDays reads names and ranges, which may pass Sunday. None means every day.
func parseDays(text string) (days [7]bool, err error) {
	ranges := strings.Fields(strings.ReplaceAll(text, ",", " "))
	if len(ranges) == 0 {
		ranges = []string{"Mon-Sun"}
	}
	for _, text := range ranges {
		from, to, isRange := strings.Cut(text, "-")
		if !isRange {
			to = from
		}
		first, firstErr := parseDay(from)
		last, lastErr := parseDay(to)
		if err := cmp.Or(firstErr, lastErr); err != nil {
			return days, err
		}
		for d := first; d != last; d = (d + 1) % 7 {
			days[d] = true
		}
		days[last] = true
	}
	return days, nil
}

func parseDay(text string) (time.Weekday, error) {
	for d := time.Sunday; d <= time.Saturday; d++ {
		if len(text) >= len("Mon") && strings.HasPrefix(strings.ToLower(d.String()), strings.ToLower(text)) {
			return d, nil
		}
	}
	return 0, fmt.Errorf("%s is not a day; write Mon, Tue, Wed, Thu, Fri, Sat or Sun, or no day for every day",
		quoteShort(text, "a word"))
}

func parseClock(text string) (time.Duration, error) {
	if text == "24:00" {
		return day, nil
	}
	if clock, err := time.Parse("15:04", text); err == nil {
		return timeOfDay(clock), nil
	}
	return 0, fmt.Errorf("%s is not a time from 00:00 to 24:00; write the window like %s, and any zone in timeZone",
		quoteShort(text, "a part"), windowExample)
}
