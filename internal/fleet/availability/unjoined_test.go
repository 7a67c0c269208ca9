package availability

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestPoolTurnsCautiousAfterTwoRoundsThatNeverJoin(t *testing.T) {
	at := func(minute time.Duration) time.Time { return time.Unix(0, 0).Add(minute * time.Minute) }
	oneRound := Unjoined{}.Removed(at(0), at(0), at(15)).Removed(at(0), at(0), at(16))
	twoRounds := oneRound.Removed(at(20), at(20), at(35))
	for name, tc := range map[string]struct {
		run      Unjoined
		servers  int
		cautious bool
	}{
		"one order":                    {oneRound, 2, false},
		"two orders":                   {twoRounds, 3, true},
		"an old server is shown":       {twoRounds.Joined(time.Time{}, at(-60)), 3, true},
		"a new one joins":              {twoRounds.Joined(at(40), at(40)), 0, false},
		"the rest of its order joined": {Unjoined{}.Joined(at(0), at(0)).Removed(at(0), at(0), at(15)), 0, false},
	} {
		require.Equal(t, tc.servers, tc.run.Servers, name)
		require.Equal(t, tc.cautious, tc.run.Cautious(), name)
	}
}
