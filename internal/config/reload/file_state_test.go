package reload

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hetznerapi"
)

var now = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func TestFailedRequestIsNoVerdictOnAFile(t *testing.T) {
	for name, tc := range map[string]struct {
		err  error
		want verdict
	}{
		"no error":      {nil, inEffect},
		"a mistake":     {errors.New("no such firewall"), rejected},
		"a wrong token": {fmt.Errorf("token: %w", &hetznerapi.Error{Class: hetznerapi.Denied}), rejected},
		"a refusal":     {uncheckedError{&hetznerapi.Error{Class: hetznerapi.Denied}}, unchecked},
		"a 503":         {uncheckedError{&hetznerapi.Error{Class: hetznerapi.Unclear}}, inOutage},
		"a 429":         {uncheckedError{&hetznerapi.Error{Class: hetznerapi.RateLimited}}, inOutage},
	} {
		require.Equal(t, tc.want, verdictOf(tc.err), name)
	}
}

func TestBadFileIsLoggedOnceAndTriedEverMoreRarely(t *testing.T) {
	type try struct {
		content byte
		verdict verdict
		logged  bool
		pause   time.Duration
	}
	const first = 30 * time.Second
	for name, tries := range map[string][]try{
		"it stays bad": {
			{1, rejected, true, first}, {1, rejected, false, time.Minute},
			{1, rejected, false, 2 * time.Minute}, {1, rejected, false, 4 * time.Minute},
			{1, rejected, false, 8 * time.Minute}, {1, rejected, false, 15 * time.Minute},
			{1, rejected, false, 15 * time.Minute},
		},
		"it is edited": {
			{1, rejected, true, first}, {1, rejected, false, time.Minute}, {2, rejected, true, first},
		},
		"it is mended and spoilt": {{1, rejected, true, first}, {2, inEffect, false, 0}, {1, rejected, true, first}},
		"the API is down": {
			{1, inOutage, true, first}, {1, inOutage, false, first}, {1, inOutage, false, first},
		},
		"the API refuses to say": {{1, unchecked, true, first}, {1, unchecked, false, first}},
		"the API returns, and says": {
			{1, inOutage, true, first}, {1, rejected, true, first}, {1, rejected, false, time.Minute},
		},
	} {
		t.Run(name, func(t *testing.T) {
			var s fileState
			for i, try := range tries {
				digest := config.Digest{try.content}
				next, logged := s.after(digest, try.verdict, now)
				require.Equal(t, try.logged, logged, "try %d", i)
				require.True(t, next.isDue(digest, now.Add(try.pause)), "try %d", i)
				require.Equal(t, try.pause == 0, next.isDue(digest, now.Add(try.pause-time.Second)), "try %d", i)
				require.True(t, next.isDue(config.Digest{9}, now), "other content never waits")
				s = next
			}
		})
	}
}
