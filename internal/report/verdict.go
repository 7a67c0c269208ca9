package report

import (
	"slices"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hetznerapi"
)

// Verdict says whether a configuration may be deployed.
type Verdict struct {
	// Valid is false if start-up would stop, or a pool could not grow.
	Valid bool `json:"valid"`
	// Unchecked is set if Valid is false only because the API gave no answer.
	Unchecked bool            `json:"unchecked,omitempty"`
	Problems  config.Problems `json:"problems"`

	strict bool
}

func verdictOf(cfg *config.Config, problems config.Problems) Verdict {
	serious := func(p config.Problem) bool { return p.Stops(cfg.Strict) || p.Severity == config.CannotGrow }
	return Verdict{Valid: !slices.ContainsFunc(problems, serious), Problems: append(config.Problems{}, problems...), strict: cfg.Strict}
}

// AddError records a mistake that would stop start-up.
func (v *Verdict) AddError(where string, err error) {
	v.Valid, v.Unchecked = false, false
	v.Problems.Addf(config.Fatal, where, "%v", err)
}

func (v *Verdict) addAPIError(err error) {
	onlyOutage := v.Valid && hetznerapi.ClassOf(err) != hetznerapi.Denied // A refused token is a mistake.
	v.AddError("Hetzner API", err)
	v.Unchecked = onlyOutage
}
