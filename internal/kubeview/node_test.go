package kubeview_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview"
)

func minute(n int) time.Time { return time.Date(2026, 1, 1, 0, n, 0, 0, time.UTC) }

func TestReadyIsTheAutoscalersJudgementOfAnInitialisedNode(t *testing.T) {
	type conditions = []corev1.NodeCondition
	at := func(n int, kind corev1.NodeConditionType, status corev1.ConditionStatus) corev1.NodeCondition {
		return corev1.NodeCondition{Type: kind, Status: status, LastTransitionTime: metav1.NewTime(minute(n))}
	}
	ready := at(3, corev1.NodeReady, "True")
	for name, c := range map[string]struct {
		conditions conditions
		taint      string
		ready      bool
		since      int
	}{
		"ready":                         {conditions{ready}, "", true, 3},
		"network came last":             {conditions{ready, at(4, corev1.NodeNetworkUnavailable, "False")}, "", true, 4},
		"memory pressure is no matter":  {conditions{ready, at(9, corev1.NodeMemoryPressure, "True")}, "", true, 3},
		"a taint of the pool":           {conditions{ready}, "role", true, 3},
		"no report yet":                 {nil, "", false, 1},
		"a clock that is behind":        {conditions{at(0, corev1.NodeReady, "False")}, "", false, 1},
		"silent":                        {conditions{at(5, corev1.NodeReady, "Unknown")}, "", false, 5},
		"no network":                    {conditions{ready, at(2, corev1.NodeNetworkUnavailable, "True")}, "", false, 2},
		"a full disk, and then silence": {conditions{at(8, corev1.NodeReady, "Unknown"), at(6, corev1.NodeDiskPressure, "True")}, "", false, 6},
		"the taint outlasts the cause":  {conditions{ready}, corev1.TaintNodeNotReady, false, 3},
		"uninitialised":                 {conditions{ready}, "node.cloudprovider.kubernetes.io/uninitialized", false, 3},
		"a start-up taint":              {conditions{ready}, "startup-taint.cluster-autoscaler.kubernetes.io/cni", false, 3},
	} {
		node := newNode("a", 2, tainted(c.taint, corev1.TaintEffectNoSchedule))
		node.CreationTimestamp = metav1.NewTime(minute(1))
		node.Status.Conditions = c.conditions
		got := kubeview.NewNode(node)
		assert.Equal(t, c.ready, got.Ready, name)
		assert.Equal(t, minute(c.since), got.Since, name)
	}
}

func TestSinceFollowsWhatWasSeen(t *testing.T) {
	state := func(ready bool, since int) kubeview.Node { return kubeview.Node{Ready: ready, Since: minute(since)} }
	for name, c := range map[string]struct {
		previous, next kubeview.Node
		since          int
	}{
		"a taint is lifted":          {state(false, 2), state(true, 2), 9},
		"a taint is added":           {state(true, 2), state(false, 2), 9},
		"NotReady becomes Unknown":   {state(false, 2), state(false, 8), 2},
		"a heartbeat":                {state(true, 5), state(true, 2), 5},
		"a lapse that was not seen":  {state(true, 2), state(true, 8), 8},
		"another Node with the name": {kubeview.Node{UID: "earlier", Since: minute(2)}, state(false, 8), 8},
	} {
		assert.Equal(t, minute(c.since), c.next.After(c.previous, minute(9)).Since, name)
	}
}

func TestANodeShowsWhatWasAskedOfIt(t *testing.T) {
	flags := func(changes ...nodeChange) []bool {
		n := kubeview.NewNode(newNode("a", 2, changes...))
		return []bool{n.Draining, n.Cordoned}
	}
	assert.Equal(t, []bool{false, false}, flags(tainted("DeletionCandidateOfClusterAutoscaler", "")))
	assert.Equal(t, []bool{true, false}, flags(tainted("ToBeDeletedByClusterAutoscaler", "")))
	assert.Equal(t, []bool{false, true}, flags(func(n *corev1.Node) { n.Spec.Unschedulable = true }))
}

func TestADrainBeganWhenItsTaintSays(t *testing.T) {
	for value, since := range map[string]time.Time{"1767225720": minute(2), "": {}, "true": {}} {
		node := newNode("a", 2)
		node.Spec.Taints = []corev1.Taint{{Key: "role", Value: "1"}, {Key: "ToBeDeletedByClusterAutoscaler", Value: value}}
		assert.Equal(t, since, kubeview.NewNode(node).DrainingSince.UTC(), value)
	}
}

func TestANodeIsEmptyWhenNoPodHasToMove(t *testing.T) {
	inPhase := func(phase corev1.PodPhase) podChange { return func(p *corev1.Pod) { p.Status.Phase = phase } }
	for name, c := range map[string]struct {
		change podChange
		empty  bool
	}{
		"running":            {inPhase(corev1.PodRunning), false},
		"starting":           {inPhase(corev1.PodPending), false},
		"safe to evict":      {annotated(safeToEvict, "true"), false},
		"a placeholder":      {func(p *corev1.Pod) { p.Spec.Priority = new(int32(-10)) }, false},
		"expendable":         {expendable, true},
		"DaemonSet":          {daemon, true},
		"like a DaemonSet":   {annotated("cluster-autoscaler.kubernetes.io/daemonset-pod", "true"), true},
		"mirror":             {annotated(corev1.MirrorPodAnnotationKey, ""), true},
		"succeeded":          {inPhase(corev1.PodSucceeded), true},
		"failed":             {inPhase(corev1.PodFailed), true},
		"terminating":        {terminating, true},
		"on a Node not ours": {on("other"), true},
	} {
		assert.Equal(t, c.empty, oldNode(pods{newPod("web", "1", c.change)}).Empty(), name)
	}
}

func TestRequestedSumsTheMovablePodsAsTheSchedulerDoes(t *testing.T) {
	withSidecar := func(p *corev1.Pod) {
		p.Spec.InitContainers = newPod("proxy", "250m").Spec.Containers
		p.Spec.InitContainers[0].RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
	}
	node := oldNode(pods{newPod("web", "1", withSidecar), newPod("db", "500m", requesting("memory", "1Ki")), newPod("logs", "1", daemon)})
	assert.Equal(t, kubeview.Resources{"cpu": 1750, "memory": 1024, "pods": 2}, node.Requested())
}

func TestAServersNodeIsTheNewestThatNamesIt(t *testing.T) {
	snapshot := kubeview.NewSnapshot([]kubeview.Node{
		{Name: "a", ServerID: 7, Created: minute(1)},
		{Name: "b", ServerID: 7, Created: minute(3)},
		{Name: "c", ServerID: 7, Created: minute(2)},
		{Name: "robot"},
	}, nil, nil)
	assert.Equal(t, "b", snapshot.Node(7).Name)
	assert.Nil(t, snapshot.Node(0), "an order has no server yet")
	assert.Len(t, snapshot.Nodes(), 4)
}

func TestNoViewIsNeitherCurrentNorStale(t *testing.T) {
	var none *kubeview.Snapshot
	_, stale := none.Stale()
	assert.False(t, stale)
	assert.False(t, none.Current())
	assert.Nil(t, none.Node(1))
	assert.Empty(t, none.Nodes())
	assert.Nil(t, none.PendingThatFits(newNode("new", 2), nil))
}
