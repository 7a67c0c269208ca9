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
	KeptByMin         KeptBy = "min"
	KeptByPaidHour    KeptBy = "paid_hour"
	// KeptByNothing is a node that the autoscaler removes in time, if its pods fit elsewhere.
	KeptByNothing KeptBy = "nothing"
)

// KeptByKinds lists them all.
var KeptByKinds = []KeptBy{
	KeptByPod, KeptByBudget, KeptByVolume, KeptByProtection, KeptByReplacement,
	KeptByMin, KeptByPaidHour, KeptByNothing,
}

// Keeper is what keeps a node, for the code and for a person. The zero Keeper is none.
type Keeper struct {
	By     KeptBy `json:"keptBy"`
	Detail string `json:"detail"`
}

// KeeperOf returns what keeps a member's Node whatever the rest of its pool does. The most lasting comes first.
func (w World) KeeperOf(m Member) Keeper {
	switch blocker := m.Seen.DrainBlocker(w.Drains); {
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
