package kubeview_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract"
)

// assertSays checks that a reason has the wanted words, or that there is none.
func assertSays(t *testing.T, want, got, name string) {
	t.Helper()
	if want == "" {
		assert.Empty(t, got, name)
	}
	assert.Contains(t, got, want, name)
}

var drainsAll = contract.Drains{LocalStorage: true, CustomControllerPods: true, SystemPods: true}

func TestAPodBlocksADrainOnlyWhenThatIsCertain(t *testing.T) {
	const never, bareReason = "pod shop/web has the annotation " + safeToEvict, "pod shop/web has no controller"
	scratch := mounting(corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
	stock := contract.Drains{SystemPods: true}
	for name, c := range map[string]struct {
		changes           []podChange
		flagsOff, ifStock string
	}{
		"replicated":          {},
		"a Job's":             {changes: []podChange{ownedBy("Job")}},
		"in kube-system":      {changes: []podChange{func(p *corev1.Pod) { p.Namespace = "kube-system" }}},
		"not safe to evict":   {[]podChange{annotated(safeToEvict, "false")}, never + "=false", never},
		"until it completes":  {[]podChange{annotated(safeToEvict, "on-completion")}, never + "=on-completion", never},
		"bare":                {[]podChange{bare}, bareReason, bareReason},
		"bare, but safe":      {changes: []podChange{bare, scratch, annotated(safeToEvict, "true")}},
		"bare, but leaving":   {changes: []podChange{bare, terminating}},
		"bare and expendable": {changes: []podChange{bare, expendable}},
		"an unsafe DaemonSet": {changes: []podChange{daemon, scratch, annotated(safeToEvict, "false")}},
		"an operator's": {
			[]podChange{ownedBy("Cluster")}, "", "belongs to a Cluster, and --skip-nodes-with-custom-controller-pods",
		},
		"an emptyDir": {[]podChange{scratch}, "", "--skip-nodes-with-local-storage"},
		"a hostPath": {
			[]podChange{mounting(corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{}})}, "", "local storage",
		},
		"in memory": {
			changes: []podChange{
				mounting(corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: "Memory"}}),
			},
		},
		"a disposable volume": {changes: []podChange{scratch, annotated(safeToEvict+"-local-volumes", "tmp,data")}},
	} {
		node := oldNode(pods{newPod("api", "1"), newPod("web", "1", c.changes...)})
		assertSays(t, c.flagsOff, node.DrainBlocker(drainsAll).Why, name)
		assertSays(t, c.ifStock, node.DrainBlocker(stock).Why, name)
	}
}

func TestASystemPodWithoutABudgetBlocksADrainForAnHour(t *testing.T) {
	scratch := mounting(corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
	young := createdAt(time.Now().Add(-55 * time.Minute))
	budgeted := func(p *corev1.Pod) { p.Labels["app"] = "guarded" }
	budget := &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system"},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: ofApp("guarded")},
	}
	for name, c := range map[string]struct {
		changes     []podChange
		ifOn, ifOff string
	}{
		"young":                {[]podChange{young}, "pod kube-system/dns has no disruption budget and is less", ""},
		"young, with a budget": {[]podChange{young, budgeted}, "", ""},
		"young, but safe":      {[]podChange{young, annotated(safeToEvict, "true")}, "", ""},
		"old":                  {nil, "", ""},
		"old, with storage":    {[]podChange{scratch}, "", "local storage"},
		"old and not safe":     {[]podChange{annotated(safeToEvict, "false")}, "", "=false"},
		"storage and a budget": {[]podChange{scratch, budgeted}, "local storage", "local storage"},
		"old and bare":         {[]podChange{bare}, "no controller", "no controller"},
	} {
		pod := newPod("dns", "1", append([]podChange{createdAt(time.Now().Add(-65 * time.Minute))}, c.changes...)...)
		pod.Namespace = "kube-system"
		node, flags := oldNode(pods{pod}, budget), contract.Drains{CustomControllerPods: true, SystemPods: true}
		assertSays(t, c.ifOff, node.DrainBlocker(flags).Why, name)
		flags.SystemPods = false
		assertSays(t, c.ifOn, node.DrainBlocker(flags).Why, name)
	}
}

func TestABudgetBlocksADrainOnlyIfHealthyPodsWouldNotHelp(t *testing.T) {
	type (
		spec   = policyv1.PodDisruptionBudgetSpec
		status = policyv1.PodDisruptionBudgetStatus
	)
	amount := func(text string) *intstr.IntOrString { return new(intstr.Parse(text)) }
	web := ofApp("web")
	for name, c := range map[string]struct {
		namespace string
		spec      spec
		status    status
		blocks    bool
	}{
		"has room": {
			"shop", spec{Selector: web, MinAvailable: amount("2")},
			status{ExpectedPods: 3, DesiredHealthy: 2, DisruptionsAllowed: 1}, false,
		},
		"used up for now": {
			"shop", spec{Selector: web, MinAvailable: amount("2")}, status{ExpectedPods: 3, DesiredHealthy: 2}, false,
		},
		"not yet counted": {"shop", spec{Selector: web, MinAvailable: amount("1")}, status{}, false},
		"needs every pod": {
			"shop", spec{Selector: web, MinAvailable: amount("1")}, status{ExpectedPods: 1, DesiredHealthy: 1}, true,
		},
		"none unavailable": {"shop", spec{Selector: web, MaxUnavailable: amount("0")}, status{}, true},
		"0% unavailable":   {"shop", spec{Selector: web, MaxUnavailable: amount("0%")}, status{}, true},
		"100% available":   {"shop", spec{Selector: web, MinAvailable: amount("100%")}, status{}, true},
		"a surge leaves room": {
			"shop", spec{Selector: web, MaxUnavailable: amount("0")},
			status{ExpectedPods: 2, DesiredHealthy: 2, DisruptionsAllowed: 1}, false,
		},
		"the whole namespace": {
			"shop", spec{Selector: &metav1.LabelSelector{}, MaxUnavailable: amount("0")}, status{}, true,
		},
		"no selector":          {"shop", spec{MaxUnavailable: amount("0")}, status{}, false},
		"another app":          {"shop", spec{Selector: ofApp("db"), MaxUnavailable: amount("0")}, status{}, false},
		"in another namespace": {"blog", spec{Selector: web, MaxUnavailable: amount("0")}, status{}, false},
	} {
		budget := &policyv1.PodDisruptionBudget{
			ObjectMeta: metav1.ObjectMeta{Namespace: c.namespace, Name: "keep"}, Spec: c.spec, Status: c.status,
		}
		want := ""
		if c.blocks {
			want = "the disruption budget shop/keep allows no eviction of pod shop/web"
		}
		node := oldNode(pods{newPod("web", "1", annotated(safeToEvict, "true"))}, budget)
		assertSays(t, want, node.DrainBlocker(drainsAll).Why, name)
	}
}

func TestAPodWithTwoBudgetsBlocksADrain(t *testing.T) {
	lenient := func(name string) *policyv1.PodDisruptionBudget {
		return &policyv1.PodDisruptionBudget{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name},
			Spec:       policyv1.PodDisruptionBudgetSpec{Selector: ofApp("web")},
			Status:     policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: 1},
		}
	}
	node := oldNode(pods{newPod("web", "1")}, lenient("b"), lenient("a"))
	assert.Contains(t, node.DrainBlocker(drainsAll).Why, "pod shop/web has two disruption budgets, a and b")
}
