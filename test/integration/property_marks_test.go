package integration_test

import (
	"slices"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview"
	"github.com/hetznerautoscaler/hetzner-autoscaler/test/harness/kube"
)

// The moves and the invariants of scaleDown.compact.

// personsCost is one that the provider never sets.
const personsCost = "7"

// toggleCompact also brings pods, and enough time for some to be marked.
func (w *world) toggleCompact(t *rapid.T) {
	if !w.watches {
		return
	}
	content := w.file
	content.compact = !content.compact
	w.writeConfig(content)
	if content.compact {
		w.kube().Scale(service.Name, rapid.SampledFrom([]int{8, 20}).Draw(t, "pods"))
		w.hasPods = true
		w.run(4 * time.Minute)
	}
}

// setCost is a person's doing. It takes a marked pod if there is one.
func (w *world) setCost(t *rapid.T) {
	pods := w.boundPods()
	if slices.ContainsFunc(pods, isMarked) {
		pods = slices.DeleteFunc(pods, func(p *kube.Pod) bool { return !isMarked(p) })
	}
	if len(pods) > 0 {
		name := pods[rapid.IntRange(0, len(pods)-1).Draw(t, "pod")].Name
		w.kube().AnnotatePod(name, corev1.PodDeletionCost, personsCost)
		w.personsCosts = append(w.personsCosts, name)
	}
}

func (w *world) boundPods() (pods []*kube.Pod) {
	for _, n := range w.kube().Snapshot().Nodes {
		pods = append(pods, n.Pods...)
	}
	return slices.DeleteFunc(pods, (*kube.Pod).IsStopping)
}

func isMarked(p *kube.Pod) bool {
	return p.Annotations[kubeview.MarkAnnotation] != "" || p.DeletionCost() < 0
}

func (w *world) checkMarks() {
	for _, p := range w.boundPods() {
		if slices.Contains(w.personsCosts, p.Name) {
			require.Equal(w.t, personsCost, p.Annotations[corev1.PodDeletionCost], "a person's cost on %s", p.Name)
		}
	}
	if client := w.other.viewClient; client != nil {
		require.False(w.t, client.LastPodPatch().After(w.other.mayWriteUntil), "a standby has written to a pod")
	}
}

// checkMarksComeOff turns compact off. Whoever leads then must remove the marks of all who led before.
func (w *world) checkMarksComeOff() {
	if !slices.ContainsFunc(w.boundPods(), isMarked) {
		return
	}
	w.endTroubles()
	content := w.file
	content.compact = false
	w.writeConfig(content)
	w.await(40*time.Minute, func() string {
		if slices.ContainsFunc(w.boundPods(), isMarked) {
			return "a pod is still marked"
		}
		return ""
	})
}
