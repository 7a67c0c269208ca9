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

func at(n int, kind corev1.NodeConditionType, status corev1.ConditionStatus) corev1.NodeCondition {
	return corev1.NodeCondition{Type: kind, Status: status, LastTransitionTime: metav1.NewTime(minute(n))}
}

func TestReadyIsTheAutoscalersJudgementOfAnInitialisedNode(t *testing.T) {
	type conditions = []corev1.NodeCondition
	ready := at(3, corev1.NodeReady, "True")
	for name, c := range map[string]struct {
		conditions conditions
		taint      string
		ready      bool
		since      int
	}{
		"ready": {conditions{ready}, "", true, 3},
		"network came last": {
			conditions{ready, at(4, corev1.NodeNetworkUnavailable, "False")}, "", true, 4,
		},
		"memory pressure is no matter": {conditions{ready, at(9, corev1.NodeMemoryPressure, "True")}, "", true, 3},
		"a taint of the pool":          {conditions{ready}, "role", true, 3},
		"no report yet":                {nil, "", false, 1},
		"a clock that is behind":       {conditions{at(0, corev1.NodeReady, "False")}, "", false, 1},
		"silent":                       {conditions{at(5, corev1.NodeReady, "Unknown")}, "", false, 5},
		"no network": {
			conditions{ready, at(2, corev1.NodeNetworkUnavailable, "True")}, "", false, 2,
		},
		"a full disk, and then silence": {
			conditions{at(8, corev1.NodeReady, "Unknown"), at(6, corev1.NodeDiskPressure, "True")}, "", false, 6,
		},
		"the taint outlasts the cause": {conditions{ready}, corev1.TaintNodeNotReady, false, 3},
		"uninitialised": {
			conditions{ready}, "node.cloudprovider.kubernetes.io/uninitialized", false, 3,
		},
		"a start-up taint": {
			conditions{ready}, "startup-taint.cluster-autoscaler.kubernetes.io/cni", false, 3,
		},
		"Cilium's":               {conditions{ready}, "node.cilium.io/agent-not-ready", false, 3},
		"one by flag":            {conditions{ready}, "warming", false, 3},
		"one by a flag's prefix": {conditions{ready}, "boot.example.com/gpu", false, 3},
		"a status taint":         {conditions{ready}, "busy", true, 3},
	} {
		node := newNode("a", 2, tainted(c.taint, corev1.TaintEffectNoSchedule))
		node.CreationTimestamp = metav1.NewTime(minute(1))
		node.Status.Conditions = c.conditions
		got := trim(node)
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
		n := trim(newNode("a", 2, changes...))
		return []bool{n.Draining, n.Cordoned}
	}
	assert.Equal(t, []bool{false, false}, flags(tainted("DeletionCandidateOfClusterAutoscaler", "")))
	assert.Equal(t, []bool{true, false}, flags(tainted("ToBeDeletedByClusterAutoscaler", "")))
	assert.Equal(t, []bool{false, true}, flags(func(n *corev1.Node) { n.Spec.Unschedulable = true }))
	assert.Equal(t, []bool{true, false}, flags(tainted("ToBeDeletedByClusterAutoscaler", ""), func(n *corev1.Node) {
		n.Spec.Unschedulable = true
	}), "the autoscaler's own cordon")

	for value, want := range map[string]bool{"true": true, "false": false} {
		node := newNode("a", 2)
		node.Annotations = map[string]string{"hcloud/replace": value}
		assert.Equal(t, want, trim(node).ReplaceRequested)
		node.Annotations = map[string]string{"cluster-autoscaler.kubernetes.io/scale-down-disabled": value}
		assert.Equal(t, want, trim(node).ScaleDownDisabled)
	}
}

func TestAFullDiskAloneIsNotUnhealthy(t *testing.T) {
	type conditions = []corev1.NodeCondition
	ready, fullDisk := at(3, corev1.NodeReady, "True"), at(4, corev1.NodeDiskPressure, "True")
	for name, c := range map[string]struct {
		conditions conditions
		since      time.Time
	}{
		"ready":                         {conditions{ready}, time.Time{}},
		"a full disk":                   {conditions{ready, fullDisk}, time.Time{}},
		"not ready":                     {conditions{at(5, corev1.NodeReady, "False")}, minute(5)},
		"a full disk, and then silence": {conditions{at(8, corev1.NodeReady, "Unknown"), fullDisk}, minute(8)},
		"no network":                    {conditions{ready, at(6, corev1.NodeNetworkUnavailable, "True")}, minute(6)},
	} {
		node := newNode("a", 2, tainted("warming", corev1.TaintEffectNoSchedule))
		node.Status.Conditions = c.conditions
		got := trim(node)
		assert.Equal(t, !c.since.IsZero(), got.Unhealthy, name)
		assert.Equal(t, c.since, got.UnhealthySince, name)
	}
	unhealthy := func(since int) kubeview.Node { return kubeview.Node{Unhealthy: true, UnhealthySince: minute(since)} }
	assert.Equal(t, minute(2), unhealthy(8).After(unhealthy(2), minute(9)).UnhealthySince, "NotReady becomes Unknown")
}

func TestATransientTaintNeitherRepelsPodsFromANewNodeNorIsMissed(t *testing.T) {
	node := oldNode(pods{newPod("web", "1")})
	for key, transient := range map[string]bool{
		"startup-taint.cluster-autoscaler.kubernetes.io/cni": true,
		"ignore-taint.cluster-autoscaler.kubernetes.io/cni":  true,
		"status-taint.cluster-autoscaler.kubernetes.io/full": true,
		"node.cilium.io/agent-not-ready":                     true,
		"warming":                                            true,
		"boot.example.com/gpu":                               true,
		"busy":                                               true,
		"role":                                               false,
	} {
		template := newNode("new", 2, tainted(key, corev1.TaintEffectNoExecute))
		_, misfit := node.NodesNeeded(template)
		assert.Equal(t, transient, misfit == "", key)
		assert.Equal(t, !transient, node.LacksTaint(template.Spec.Taints[0]), key)
	}
}

func TestADeadNodeStillNamesItsWorkloads(t *testing.T) {
	all := append(replicas(2, "web", "1", of("web")), newPod("db", "1", of("db"), terminating),
		newPod("logs", "1", daemon, terminating), newPod("debug", "1", bare))
	assert.Equal(t, []string{"shop/ReplicaSet/web"}, oldNode(all).Workloads())

	dead := newNode("old", 8)
	dead.Status.Conditions[0].Status = corev1.ConditionUnknown
	assert.Equal(t, []string{"shop/ReplicaSet/db", "shop/ReplicaSet/web"},
		snapshotOf([]*corev1.Node{dead}, all).Node(1).Workloads())
}

func TestAnUnreadyPodCountsOnlyIfItIsOfTheWorkloadAndNew(t *testing.T) {
	ready := func(p *corev1.Pod) { p.Status.Conditions = []corev1.PodCondition{{Type: "Ready", Status: "True"}} }
	for name, c := range map[string]struct {
		change podChange
		found  bool
	}{
		"starting":         {on("old"), true},
		"pending":          {unschedulable, true},
		"not yet seen":     {on(""), true},
		"ready":            {ready, false},
		"terminating":      {terminating, false},
		"from before":      {createdAt(minute(4)), false},
		"another workload": {of("db"), false},
	} {
		snapshot := snapshotOf([]*corev1.Node{newNode("old", 2)}, pods{
			newPod("new", "1", of("web"), createdAt(minute(5)), c.change),
			newPod("crashing", "1", of("web"), createdAt(minute(1))),
		})
		pod := snapshot.UnreadyPodOf([]string{"shop/Job/mail", "shop/ReplicaSet/web"}, minute(5).Add(time.Millisecond))
		assert.Equal(t, c.found, pod != nil && pod.Name == "new", name)
		assert.Equal(t, c.found, pod != nil, name)
	}
}

func TestADrainBeganWhenItsTaintSays(t *testing.T) {
	for value, since := range map[string]time.Time{"1767225720": minute(2), "": {}, "true": {}} {
		node := newNode("a", 2)
		node.Spec.Taints = []corev1.Taint{
			{Key: "role", Value: "1"}, {Key: "ToBeDeletedByClusterAutoscaler", Value: value},
		}
		assert.Equal(t, since, trim(node).DrainingSince.UTC(), value)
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
	node := oldNode(pods{
		newPod("web", "1", withSidecar), newPod("db", "500m", requesting("memory", "1Ki")), newPod("logs", "1", daemon),
	})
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
