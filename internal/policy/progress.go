package policy

// Progress is how far the new servers of a replacement have come, going by the worst of them.
type Progress string

// The states.
const (
	AllGone Progress = "AllGone"
	OneGone Progress = "OneGone"
	// NeverReady has had its time to become a Ready Node.
	NeverReady Progress = "NeverReady"
	// NoLongerReady has worked past that time.
	NoLongerReady Progress = "NoLongerReady"
	NotYetReady   Progress = "NotYetReady"
	AllReady      Progress = "AllReady"
)

// Progresses lists them all.
var Progresses = []Progress{AllGone, OneGone, NeverReady, NoLongerReady, NotYetReady, AllReady}

// IsGone reports whether a new server has been deleted.
func (p Progress) IsGone() bool { return p == AllGone || p == OneGone }
