package policy

// KeptBy is the kind of thing that keeps an underused node from scale-down, and a metric label.
type KeptBy string

// The kinds.
const (
	KeptByPod         KeptBy = "pod"
	KeptByBudget      KeptBy = "budget"
	KeptByVolume      KeptBy = "volume"
	KeptByProtection  KeptBy = "protection"
	KeptByReplacement KeptBy = "replacement"
)

// Keeper is what keeps a node, for the code and for a person. The zero Keeper is nothing.
type Keeper struct {
	By     KeptBy
	Detail string
}

// ownKeeper returns what keeps a member's Node whatever the rest of its pool does. The most lasting comes first.
func (w World) ownKeeper(m Member) Keeper {
	switch blocker := m.Seen.Blocker(w.DrainFlags); {
	case m.Seen.ScaleDownDisabled:
		return Keeper{KeptByProtection, "it is annotated scale-down-disabled"}
	case m.Server.Protected:
		return Keeper{KeptByProtection, "its server is protected from deletion"}
	case len(m.Seen.LocalClaims) > 0 && !m.Seen.ReplaceRequested:
		return Keeper{KeptByVolume, "it holds the volume of the claim " + m.Seen.LocalClaims[0]}
	case blocker.IsBudget:
		return Keeper{KeptByBudget, blocker.Why}
	case blocker.Why != "":
		return Keeper{KeptByPod, blocker.Why}
	case m.IsNew():
		return Keeper{KeptByReplacement, "it waits for the pods of the node that it replaces"}
	}
	return Keeper{}
}
