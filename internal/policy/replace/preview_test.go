package replace

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/replacement"
)

func TestPreviewLeavesOutOnlyWhatPassesWithTime(t *testing.T) {
	for name, tc := range map[string]struct {
		arrange func(*scene, *sceneServer)
		want    replacement.Code
	}{
		"nothing in the way": {func(*scene, *sceneServer) {}, ""},
		"sold out":           {func(s *scene, _ *sceneServer) { s.soldOut("small", "twin", "away") }, ""},
		"a backoff":          {func(s *scene, _ *sceneServer) { s.Backoffs.GaveUp(1, "a budget", sceneTime) }, ""},
		"its turn":           {func(s *scene, _ *sceneServer) { s.addPair(replacement.Joining, time.Minute) }, ""},
		"Nodes are not seen": {func(s *scene, _ *sceneServer) { s.noView = true }, ""},
		"paused":             {func(s *scene, _ *sceneServer) { s.Replace.Paused = true }, replacement.Paused},
		"protected":          {func(_ *scene, old *sceneServer) { old.Server.Protected = true }, replacement.Protected},
		"a bare pod": {func(_ *scene, old *sceneServer) {
			old.pods[0].OwnerReferences = nil
		}, replacement.Undrainable},
		"above max + surge": {func(s *scene, _ *sceneServer) { s.Room = -1 }, replacement.NoRoom},
	} {
		s := newScene(t)
		tc.arrange(s, s.add("small", oldImage))
		outlook := Preview(s.world())[0].Servers[0]
		require.Equal(t, config.ReplaceImage, outlook.Reason, name)
		require.Equal(t, tc.want, outlook.Cause.Code, name)
		require.Equal(t, tc.want == "", outlook.Target != nil, name)
	}
}
