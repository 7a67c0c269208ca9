package status

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/availability"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/replacement"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy/drift"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy/replace"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/vitals"
)

// drifting is a running provider's pool with one server whose image has changed.
func drifting(change func(*poolFacts, *policy.Member)) string {
	p := poolFacts{st: &Status{Provider: &vitals.Provider{}}, Pool: &policy.Pool{World: &policy.World{}}}
	p.Pool.Pool = fleet.Pool{
		Pool: &config.Pool{Name: "web"}, Groups: []fleet.Group{{Choice: availability.Choice{Phase: availability.Open}}},
	}
	p.Replace.When = []config.ReplaceReason{config.ReplaceImage}
	old := policy.Member{
		Instance: &instance.Instance{Phase: instance.Running},
		Health:   policy.Working, Drift: []drift.Difference{{Reason: drift.Image}},
	}
	change(&p, &old)
	p.Members = append(p.Members, old)
	p.checkDrift()
	return p.st.Attention[0].Message
}

func TestAdviceOnDriftPromisesOnlyWhatIsUnderWay(t *testing.T) {
	for want, change := range map[string]func(*poolFacts, *policy.Member){
		"has yet to decide":    func(*poolFacts, *policy.Member) {},
		"has begun to replace": func(_ *poolFacts, old *policy.Member) { old.Replacement.Phase = replacement.Joining },
		"waits: replace.paused": func(_ *poolFacts, old *policy.Member) {
			old.Replacement = replacement.Replacement{
				Phase: replacement.Waiting, Cause: replacement.Causef(replacement.Paused, "replace.paused"),
			}
		},
		"bought to replace others": func(_ *poolFacts, withdrawn *policy.Member) {
			withdrawn.Role = instance.Retiring
		},
		"only the running provider": func(p *poolFacts, _ *policy.Member) { p.st.Provider = nil },
		"add image to replace.when": func(p *poolFacts, _ *policy.Member) { p.Replace.When = nil },
		"1 of them will not be replaced": func(p *poolFacts, old *policy.Member) {
			p.Members = append(p.Members, *old)
			old.Drift = []drift.Difference{{Reason: drift.Network}}
		},
	} {
		require.Contains(t, drifting(change), want)
	}
}

func TestNobodyIsAdvisedToGiveUpAWorkingServerWhileNewOnesFail(t *testing.T) {
	for name, change := range map[string]func(*poolFacts){
		"replacing has stopped": func(p *poolFacts) { p.stopped = true },
		"a new Node is NotReady": func(p *poolFacts) {
			p.Members = append(p.Members, policy.Member{Health: policy.NotReady})
		},
		"servers never join": func(p *poolFacts) { p.Unjoined.Servers = 1 },
	} {
		advice := drifting(func(p *poolFacts, _ *policy.Member) {
			p.Replace.When = nil
			change(p)
		})
		require.Contains(t, advice, "Keep them until new servers join again", name)
	}
}

func TestAdviceNamesTheValueOfWhenThatUpkeepReplacesFor(t *testing.T) {
	for _, reason := range drift.Reasons {
		var advised []config.ReplaceReason
		if when, ok := replacedFor(reason); ok {
			advised = []config.ReplaceReason{when}
		}
		drifting(func(p *poolFacts, old *policy.Member) {
			// oversized goes by pods and prices, which this pool lacks.
			p.Replace.When = slices.DeleteFunc(slices.Clone(config.ReplaceReasons), func(r config.ReplaceReason) bool {
				return r == config.ReplaceOversized
			})
			old.Drift = []drift.Difference{{Reason: reason}}
			require.Equal(t, advised, replace.Reasons(p.Pool, *old), reason)
		})
	}
}
