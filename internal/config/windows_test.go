package config_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
)

func withWindow(window, zone string) env {
	return withEntry(fmt.Sprintf(`{"replace": {"when": ["image"], "windows": [%q], "timeZone": %q}}`, window, zone))
}

func TestWindowsAreReadAsPeopleTypeThem(t *testing.T) {
	for typed, want := range map[string]string{
		"Mon-Thu 08:00-16:00":             "Mon,Tue,Wed,Thu 08:00-16:00",
		"monday – Thursday  8:00 – 16:00": "Mon,Tue,Wed,Thu 08:00-16:00",
		"Mon to Thurs 8:00 to 16:00":      "Mon,Tue,Wed,Thu 08:00-16:00",
		"Sat,Sun 22:00-04:00":             "Sat,Sun 22:00-04:00",
		"SUN, sat, 22:00—4:00":            "Sat,Sun 22:00-04:00",
		"Fri-Mon\u00a018:30-24:00":        "Mon,Fri,Sat,Sun 18:30-24:00",
		"Mon-Tue,Fri 22:00-00:00":         "Mon,Tue,Fri 22:00-24:00",
		"Wed 0:00-24:00":                  "Wed 00:00-24:00",
		"02:00-05:00":                     "02:00-05:00",
		"Mon-Sun 02:00-05:00":             "02:00-05:00",
	} {
		windows := webPool(t, withWindow(typed, "Europe/Berlin")).Replace.Windows
		require.Equal(t, []string{want}, windows.List(), typed)
		require.Equal(t, webPool(t, withWindow(want, "Europe/Berlin")).Replace.Windows, windows,
			"a reload finds no change in %s", typed)
	}
}

func TestWindowsOpenByTheWallClock(t *testing.T) {
	// Berlin skips 02:00 to 03:00 on Sunday 29 March 2026, and has that hour twice on Sunday 25 October.
	for _, c := range []struct{ name, window, zone, now, next string }{
		{"at the opening", "Mon-Thu 08:00-16:00", "", "2026-03-02T08:00:00Z", "2026-03-02T08:00:00Z"},
		{"just before it", "Mon-Thu 08:10-16:00", "utc", "2026-03-02T08:09:59.5Z", "2026-03-02T08:10:00Z"},
		{"at the close", "Mon-Thu 08:00-16:00", "", "2026-03-05T16:00:00Z", "2026-03-09T08:00:00Z"},
		{"past midnight", "Sat,Sun 22:00-04:00", "", "2026-03-02T03:59:00Z", "2026-03-02T03:59:00Z"},
		{"past the end of the week", "Sat 22:00-04:00", "", "2026-03-01T01:00:00Z", "2026-03-01T01:00:00Z"},
		{"the morning of the first day", "Sat,Sun 22:00-04:00", "", "2026-03-07T01:00:00Z", "2026-03-07T22:00:00Z"},
		{"another day in the zone", "Mon 00:00-24:00", "Asia/Kathmandu",
			"2026-03-01T12:00:00Z", "2026-03-01T18:15:00Z"},
		{"into summer time", "Mon 08:00-16:00", "Europe/Berlin", "2026-03-27T12:00:00Z", "2026-03-30T06:00:00Z"},
		{"out of summer time", "Mon 08:00-16:00", "Europe/Berlin", "2026-10-23T12:00:00Z", "2026-10-26T07:00:00Z"},
		{"an opening that is skipped", "Sun 02:30-04:00", "Europe/Berlin",
			"2026-03-28T12:07:00Z", "2026-03-29T01:00:00Z"},
		{"a window that is skipped", "Sun 02:00-03:00", "Europe/Berlin",
			"2026-03-28T12:00:00Z", "2026-04-05T00:00:00Z"},
		{"a window that comes twice", "Sun 02:00-02:30", "Europe/Berlin",
			"2026-10-25T00:40:00Z", "2026-10-25T01:00:00Z"},
		{"the close of a short night", "Sat 22:00-04:00", "Europe/Berlin",
			"2026-03-29T02:00:00Z", "2026-04-04T20:00:00Z"},
		{"the end of a long night", "Sat 22:00-04:00", "Europe/Berlin", "2026-10-25T02:59:00Z", "2026-10-25T02:59:00Z"},
	} {
		now, err := time.Parse(time.RFC3339, c.now)
		require.NoError(t, err)
		windows := webPool(t, withWindow(c.window, c.zone)).Replace.Windows
		require.Equal(t, c.next, windows.Next(now).Format(time.RFC3339Nano), c.name)
		require.Equal(t, c.now == c.next, windows.Contains(now), c.name)
	}
	require.True(t, config.Windows{}.Contains(time.Now()))
}

func TestABadWindowOrZoneNamesItsCause(t *testing.T) {
	for _, c := range []struct{ window, zone, want string }{
		{"Mo-Do 08:00-16:00", "", `windows[0]: "Mo" is not a day`},
		{"Mon- 08:00-16:00", "", `windows[0]: "" is not a day`},
		{"Sat", "", "windows[0]: has no times"},
		{"Mon 08:00", "", "windows[0]: is not days and then one range of times"},
		{"08:00-12:00,14:00-16:00", "", "windows[0]: is not days and then one range of times"},
		{"Mon 9-5", "", `windows[0]: "9" is not a time`},
		{"Mon 08:60-16:00", "", `windows[0]: "08:60" is not a time`},
		{"Mon 08:00-24:01", "", `windows[0]: "24:01" is not a time`},
		{"Mon 08:00-16:00 CET", "", `windows[0]: "16:00 CET" is not a time`},
		{"Mon 24:00-04:00", "", "windows[0]: starts at 24:00"},
		{"Mon 08:00-08:00", "", "windows[0]: ends when it starts"},
		{"08:00-16:00", "Berlin", `timeZone: "Berlin" is not a time zone`},
		{"08:00-16:00", "Local", `timeZone: "Local" is not a time zone`},
		{"08:00-16:00", "+02:00", `timeZone: "+02:00" is not a time zone`},
	} {
		_, problems := load(withWindow(c.window, c.zone), web)
		require.Len(t, problems, 1, c)
		require.Contains(t, problems[0].Labelled(false), "error: nodeConfigs.Web.replace."+c.want)
	}
}
