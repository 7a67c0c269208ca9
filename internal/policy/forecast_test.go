package policy

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/replacement"
)

func TestForecastGivesEachReasonATargetOrAnObstacle(t *testing.T) {
	s := newScene(t)
	s.noView = true
	s.Max, s.Replace.When = 10, []config.ReplaceReason{config.ReplaceOversized}
	old, _ := s.addPair(replacement.Joining, time.Minute)
	s.Replacements[old.Server.ID] = replacement.Replacement{Phase: replacement.Joining} // As found by its label, with no reason.

	outlook := Forecast(s.world())["web"][0]
	require.Equal(t, string(config.ReplaceOversized), outlook.Reason)
	require.NotEmpty(t, outlook.Obstacle)

	old.aged(31 * 24 * time.Hour)
	outlook = Forecast(s.world())["web"][0]
	require.Equal(t, ForMaxAge, outlook.Reason)
	require.NotNil(t, outlook.Target)
}
