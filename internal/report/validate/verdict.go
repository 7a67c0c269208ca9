package validate

import (
	"io"
	"slices"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hetznerapi"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/wording"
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
	valid := !slices.ContainsFunc(problems, serious)
	return Verdict{Valid: valid, Problems: append(config.Problems{}, problems...), strict: cfg.Strict}
}

// AddError records a mistake that would stop start-up.
func (v *Verdict) AddError(where string, err error) {
	v.Valid, v.Unchecked = false, false
	v.Problems.Addf(config.Fatal, where, "%v", err)
}

// AddAPIError records that the API could not be read.
func (v *Verdict) AddAPIError(err error) {
	onlyOutage := v.Valid && hetznerapi.ClassOf(err) != hetznerapi.Denied // A refused token is a mistake.
	v.AddError("Hetzner API", err)
	v.Unchecked = onlyOutage
}

// WriteProblems writes one line for each.
func (v *Verdict) WriteProblems(w io.Writer) { wording.WriteProblems(w, v.Problems, v.strict) }
