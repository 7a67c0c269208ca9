package config

import (
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
)

// The server labels that say which pool a server is in, and which cluster's it is.
const (
	PoolLabel    = "hcloud/node-group"
	ClusterLabel = "hcloud/cluster"
)

// TrialLabel marks a server that the try command bought, and holds the name of the pool that was tried.
// Such a server has no PoolLabel, so no autoscaler of any release counts or deletes it.
const TrialLabel = "hcloud/trial"

// The server labels that let a server be replaced. Only the provider sets them.
const (
	// UserDataLabel identifies the user data that a server was created with, which the API does not return.
	UserDataLabel = "hcloud/user-data-hash"
	// UserDataVersionLabel holds the cloudInitVersion that a server was created with, or that its pool first had.
	UserDataVersionLabel = "hcloud/user-data-version"
	// ReplacesLabel holds the id of the server that this one was created to replace.
	ReplacesLabel = "hcloud/replaces"
	// ReplacementFailedLabel marks a server whose replacement never became Ready.
	// It holds that replacement's image and user data hash.
	ReplacementFailedLabel = "hcloud/replacement-failed"
	// NotDrainedLabel marks a server whose replacement was given up. It holds how often, and when.
	NotDrainedLabel = "hcloud/not-drained"
	// RepairsLabel holds how many repairs in a row the server's pool has had, and when the last was.
	RepairsLabel = "hcloud/repairs"
	// OversizedLabel holds a smaller type and a location, and since when the server's pods have fitted that.
	OversizedLabel = "hcloud/oversized"
	// FailedImageLabel names an image whose servers never became Ready, how often and when, and its stand-in.
	FailedImageLabel = "hcloud/failed-image"
	// TriedLabelPrefix is followed by a type and a location.
	// The label holds how often such a replacement was bought, and when.
	TriedLabelPrefix = "hcloud/tried_"
)

// ProviderLabels are the server labels that only the provider may set. It drops them from serverLabels.
var ProviderLabels = []string{
	PoolLabel,
	ClusterLabel,
	UserDataLabel,
	UserDataVersionLabel,
	ReplacesLabel,
	ReplacementFailedLabel,
	NotDrainedLabel,
	FailedImageLabel,
	RepairsLabel,
	OversizedLabel,
}

const (
	reservedLabelPrefix = "hetzner.cloud/"
	labelValueRule      = "use at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end"
)

// ValidLabelKey reports whether a server can carry the key. Hetzner's label
// grammar is that of Kubernetes.
func ValidLabelKey(key string) bool {
	return len(content.IsLabelKey(key)) == 0 && !strings.HasPrefix(key, reservedLabelPrefix)
}

// ValidLabelValue reports whether a server can carry the value.
func ValidLabelValue(value string) bool {
	return len(content.IsLabelValue(value)) == 0
}
