package validate

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"github.com/samber/lo"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
)

// Upkeep is how the keys about running servers were read, with their defaults.
type Upkeep struct {
	Replace      Replace   `json:"replace"`
	ScaleDown    ScaleDown `json:"scaleDown"`
	FirewallSync string    `json:"firewallSync"`
}

// Replace is a pool's replace.
type Replace struct {
	When          []string `json:"when"`
	MaxAge        string   `json:"maxAge,omitempty"`
	MaxSurge      int      `json:"maxSurge"`
	UnhealthyTime string   `json:"unhealthyTime"`
	Interval      string   `json:"interval,omitempty"`
	Windows       []string `json:"windows,omitempty"`
	TimeZone      string   `json:"timeZone"`
	Paused        bool     `json:"paused"`
}

// ScaleDown is a pool's scaleDown. What is missing is the autoscaler's.
type ScaleDown struct {
	UnneededTime         string   `json:"unneededTime,omitempty"`
	UnreadyTime          string   `json:"unreadyTime,omitempty"`
	UtilizationThreshold *float64 `json:"utilizationThreshold,omitempty"`
	KeepPaidHour         bool     `json:"keepPaidHour"`
	Compact              bool     `json:"compact,omitempty"`
}

func upkeepOf(pool *config.Pool) Upkeep {
	replace, scaleDown := pool.Replace, pool.ScaleDown
	shown := Upkeep{
		Replace: Replace{
			When:          lo.Map(replace.When, func(r config.ReplaceReason, _ int) string { return string(r) }),
			MaxSurge:      replace.MaxSurge,
			UnhealthyTime: asWritten(&replace.UnhealthyTime),
			Windows:       replace.Windows.List(),
			TimeZone:      replace.Windows.Zone().String(),
			Paused:        replace.Paused,
		},
		ScaleDown: ScaleDown{
			UnneededTime:         asWritten(scaleDown.UnneededTime),
			UnreadyTime:          asWritten(scaleDown.UnreadyTime),
			UtilizationThreshold: scaleDown.UtilizationThreshold,
			KeepPaidHour:         scaleDown.KeepPaidHour,
			Compact:              scaleDown.Compact,
		},
		FirewallSync: cmp.Or(string(pool.FirewallSync), "off"),
	}
	if replace.MaxAge > 0 {
		shown.Replace.MaxAge = asWritten(&replace.MaxAge)
	}
	if replace.Interval > 0 {
		shown.Replace.Interval = asWritten(&replace.Interval)
	}
	return shown
}

// asWritten gives a duration in the config's form. It is empty for nil.
func asWritten(d *time.Duration) string {
	if d == nil {
		return ""
	}
	return model.Duration(*d).String()
}

func (u Upkeep) write(w io.Writer) {
	fmt.Fprintf(w, "  replace\t%s\n  scaleDown\t%s\n  firewallSync\t%s\n", u.Replace, u.ScaleDown, u.FirewallSync)
}

func (r Replace) String() string {
	var reasons []string
	for _, reason := range r.When {
		if reason == string(config.ReplaceUnhealthy) {
			reason += " for " + r.UnhealthyTime
		}
		reasons = append(reasons, reason)
	}
	if r.MaxAge != "" {
		reasons = append(reasons, "older than "+r.MaxAge)
	}
	parts := []string{"only on request"}
	if len(reasons) > 0 {
		parts = []string{"when " + strings.Join(reasons, ", "), fmt.Sprint(r.MaxSurge, " at a time")}
	}
	if r.Interval != "" {
		parts = append(parts, r.Interval+" apart")
	}
	if len(r.Windows) > 0 {
		parts = append(parts, fmt.Sprintf("starts %s (%s)", strings.Join(r.Windows, " or "), r.TimeZone))
	}
	if r.Paused {
		parts = append(parts, "paused")
	}
	return strings.Join(parts, "; ")
}

func (s ScaleDown) String() string {
	var parts []string
	if s.UnneededTime != "" {
		parts = append(parts, "unneededTime "+s.UnneededTime)
	}
	if s.UnreadyTime != "" {
		parts = append(parts, "unreadyTime "+s.UnreadyTime)
	}
	if s.UtilizationThreshold != nil {
		parts = append(parts, fmt.Sprintf("utilizationThreshold %.4g%%", *s.UtilizationThreshold*100))
	}
	if s.KeepPaidHour {
		parts = append(parts, "keepPaidHour")
	}
	if s.Compact {
		parts = append(parts, "compact")
	}
	return cmp.Or(strings.Join(parts, ", "), "the autoscaler's settings")
}
