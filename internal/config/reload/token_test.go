package reload

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTokenIsAnotherProjectsOnlyIfDeletionsCannotExplainWhatItMisses(t *testing.T) {
	for name, tc := range map[string]struct {
		seen visibility
		want bool
	}{
		"it sees all":                    {visibility{members: 30, listed: true}, false},
		"a few have gone since the list": {visibility{members: 30, unseen: 10, listed: true}, false},
		"too many are missing":           {visibility{members: 30, unseen: 11, listed: true}, true},
		"it sees none": {
			visibility{members: 1, unseen: 1, listed: true, ownResources: true}, true,
		},
		"a standby has missed many deletions":    {visibility{members: 30, unseen: 29}, false},
		"a standby can go by the config instead": {visibility{members: 30, unseen: 30, ownResources: true}, false},
		"a standby has nothing else to go by":    {visibility{members: 30, unseen: 30}, true},
	} {
		require.Equal(t, tc.want, tc.seen.showsOtherProject(), name)
	}
}
