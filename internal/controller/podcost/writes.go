package podcost

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview"
)

// write is a pod that lacks the mark of its Node, or has one that it should not.
type write struct {
	pod  *kubeview.Pod
	mark kubeview.Mark
}

// writesFor compares the view with the wish. Marks that are to go come first, as they
// lead a ReplicaSet astray. The others follow in the order in which their Nodes should empty.
func writesFor(wish kubeview.Marks) []write {
	var removals, marks []write
	byCost := func(a, b *kubeview.Node) int { return cmp.Compare(wish.ByNode[a.Name].Cost, wish.ByNode[b.Name].Cost) }
	for _, node := range slices.SortedStableFunc(slices.Values(wish.View.Nodes()), byCost) {
		mark, isOurs := wish.ByNode[node.Name]
		for _, pod := range node.Pods {
			switch is := pod.Marking(); {
			case !isOurs && !wish.Pools[is.Mark.Pool]:
				// If it has a mark, that is from another autoscaler in this cluster.
			case len(changes(is, mark)) == 0:
			case mark == kubeview.Mark{}:
				removals = append(removals, write{pod, mark})
			default:
				marks = append(marks, write{pod, mark})
			}
		}
	}
	return append(removals, marks...)
}

// annotations is a merge patch, in which nil removes a key.
type annotations map[string]*string

// changes returns what gives a pod a mark, or none. It never has a cost that someone else has set.
func changes(is kubeview.Marking, want kubeview.Mark) annotations {
	var none kubeview.Mark
	if !is.TakesMark() {
		want = none
	}
	switch {
	case want != none && (is.Mark != want || is.Owner == kubeview.Nobody):
		return annotations{kubeview.MarkAnnotation: new(want.String()), corev1.PodDeletionCost: new(want.Value())}
	case want != none, is.Mark == none:
		return nil
	case is.Owner == kubeview.Provider:
		return annotations{kubeview.MarkAnnotation: nil, corev1.PodDeletionCost: nil}
	}
	return annotations{kubeview.MarkAnnotation: nil}
}
