package kubeview_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func tolerating(key string) podChange {
	return func(p *corev1.Pod) {
		p.Spec.Tolerations = []corev1.Toleration{{Key: key, Operator: corev1.TolerationOpExists}}
	}
}

func TestNodesNeededCountsWhatThePodsRequire(t *testing.T) {
	small := func(changes ...nodeChange) *corev1.Node { return newNode("new", 4, changes...) }
	logs := newPod("logs", "500m", daemon)
	for name, c := range map[string]struct {
		pods     pods
		template *corev1.Node
		count    int
		misfit   string
	}{
		"empty":                  {pods{logs}, small(), 0, ""},
		"half full":              {replicas(4, "web", "1"), small(), 1, ""},
		"full":                   {replicas(8, "web", "1"), small(), 2, ""},
		"DaemonSets run on each": {append(replicas(7, "web", "1"), logs), small(), 3, ""},
		"the largest go first": {
			slices.Concat(replicas(2, "api", "1"), replicas(2, "web", "3")), small(), 2, "",
		},
		"by memory":                   {replicas(3, "web", "0", requesting("memory", "5Gi")), small(), 3, ""},
		"by the number of pods":       {append(replicas(5, "web", "0"), logs), small(offering("pods", "3")), 3, ""},
		"its own type is as large":    {replicas(8, "web", "1"), newNode("new", 8, offering("cpu", "7")), 1, ""},
		"a label that an agent adds":  {pods{newPod("web", "1", selecting("disk", "nvme"))}, small(), 1, ""},
		"a device that an agent adds": {pods{newPod("web", "1", requesting("example.com/fuse", "1"))}, small(), 1, ""},
		"a tolerated taint": {
			pods{newPod("web", "1", tolerating("ci"))}, small(tainted("ci", "NoSchedule")), 1, "",
		},
		"a taint that is a preference": {pods{newPod("web", "1")}, small(tainted("ci", "PreferNoSchedule")), 1, ""},
		"kept apart":                   {replicas(2, "web", "1", avoiding("web", hostname)), small(), 2, ""},
		"too large":                    {pods{newPod("web", "4"), logs}, small(), 0, "pod shop/web requests more cpu"},
		"a new taint": {
			pods{newPod("web", "1")}, small(tainted("ci", "NoExecute")), 0, "does not tolerate the taint ci:NoExecute",
		},
		"a changed label": {
			pods{newPod("web", "1", selecting("disk", "nvme"))}, small(labelled("disk", "hdd")), 0, "node selector",
		},
		"pinned to its host": {
			pods{newPod("web", "1", selecting(hostname, "old"))}, small(), 0, "node selector",
		},
		"another architecture": {
			pods{newPod("web", "1", requiring(corev1.LabelArchStable, "amd64"))},
			small(labelled(corev1.LabelArchStable, "arm64")), 0, "affinity",
		},
	} {
		count, misfit := oldNode(c.pods).NodesNeeded(c.template)
		assert.Equal(t, c.count, count, name)
		assertSays(t, c.misfit, misfit, name)
	}
}

func TestPodsFitOnlyInRoomThatIsFreeAndOpenToThem(t *testing.T) {
	web := newPod("web", "3")
	inBlog := func(p *corev1.Pod) { p.Namespace = "blog" }
	port := func(p *corev1.Pod) { p.Spec.Containers[0].Ports = []corev1.ContainerPort{{HostPort: 443}} }
	everywhere := avoidingBy(corev1.PodAffinityTerm{
		TopologyKey: hostname, LabelSelector: ofApp("db"), NamespaceSelector: &metav1.LabelSelector{},
	})
	named := avoidingBy(corev1.PodAffinityTerm{
		TopologyKey: hostname, LabelSelector: ofApp("db"), Namespaces: []string{"blog"},
	})
	for name, c := range map[string]struct {
		pods   pods
		change []nodeChange
		fits   bool
	}{
		"exactly":                    {pods{web, newPod("db", "1", on("new"))}, nil, true},
		"other pods took the room":   {pods{web, newPod("db", "1001m", on("new"))}, nil, false},
		"a DaemonSet took the room":  {pods{web, newPod("logs", "2", on("new"), daemon)}, nil, false},
		"the room is being freed":    {pods{web, newPod("db", "4", on("new"), terminating)}, nil, true},
		"its DaemonSets do not move": {pods{web, newPod("logs", "2", daemon)}, nil, true},
		"one of two":                 {replicas(2, "web", "3"), nil, false},
		"it avoids a resident": {
			pods{newPod("web", "1", avoiding("db", hostname)), newPod("db", "1", on("new"))}, nil, false,
		},
		"a resident avoids it": {pods{web, newPod("db", "1", on("new"), avoiding("web", hostname))}, nil, false},
		"only in its own namespace": {
			pods{newPod("web", "1", avoiding("db", hostname)), newPod("db", "1", on("new"), inBlog)}, nil, true,
		},
		"in every namespace": {
			pods{newPod("web", "1", everywhere), newPod("db", "1", on("new"), inBlog)}, nil, false,
		},
		"in a named namespace": {
			pods{newPod("web", "1", named), newPod("db", "1", on("new"), inBlog)}, nil, false,
		},
		"its host port is taken": {pods{newPod("web", "1", port), newPod("db", "1", on("new"), port)}, nil, false},
		"not Ready": {
			pods{web}, []nodeChange{func(n *corev1.Node) { n.Status.Conditions = nil }}, false,
		},
		"cordoned": {
			pods{web}, []nodeChange{func(n *corev1.Node) { n.Spec.Unschedulable = true }}, false,
		},
		"draining": {
			pods{newPod("web", "1", tolerating(""))},
			[]nodeChange{tainted("ToBeDeletedByClusterAutoscaler", "NoSchedule")}, false,
		},
		"a label is missing": {pods{newPod("web", "1", selecting("disk", "nvme"))}, nil, false},
	} {
		snapshot := snapshotOf(
			[]*corev1.Node{newNode("old", 16, labelled("disk", "nvme")), newNode("new", 4, c.change...)}, c.pods)
		assert.Equal(t, c.fits, snapshot.Node(1).FitsOn(snapshot.Nodes()...), name)
	}
}

func TestPodsMayBeSharedOutAmongSeveralNodes(t *testing.T) {
	snapshot := snapshotOf([]*corev1.Node{newNode("old", 8), newNode("a", 4), newNode("b", 4)}, replicas(2, "web", "3"))
	for range 2 {
		assert.True(t, snapshot.Node(1).FitsOn(snapshot.Node(2), nil, snapshot.Node(3)), "asking takes no room")
	}
}

func TestAPendingPodCountsIfANewNodeWouldRunIt(t *testing.T) {
	for name, c := range map[string]struct {
		pod  *corev1.Pod
		fits bool
	}{
		"fits":                  {newPod("web", "3", unschedulable), true},
		"not beside DaemonSets": {newPod("web", "3500m", unschedulable), false},
		"for another pool":      {newPod("web", "1", unschedulable, selecting("role", "db")), false},
		"not yet tried":         {newPod("web", "1", on("")), false},
		"about to preempt": {
			newPod("web", "1", unschedulable, func(p *corev1.Pod) { p.Status.NominatedNodeName = "old" }), false,
		},
		"expendable":    {newPod("web", "1", unschedulable, expendable), false},
		"a DaemonSet's": {newPod("web", "1", unschedulable, daemon), false},
		"being deleted": {newPod("web", "1", unschedulable, terminating), false},
	} {
		snapshot := snapshotOf([]*corev1.Node{newNode("old", 8)}, pods{
			newPod("huge", "64", unschedulable), newPod("logs", "1", daemon), c.pod,
		})
		found := snapshot.PendingThatFits(newNode("new", 4), snapshot.Node(1))
		if assert.Equal(t, c.fits, found != nil, name) && c.fits {
			assert.Equal(t, "shop/web", found.String())
		}
	}
	assert.NotNil(t, snapshotOf(nil, pods{newPod("web", "4", unschedulable)}).PendingThatFits(newNode("new", 4), nil))
}
