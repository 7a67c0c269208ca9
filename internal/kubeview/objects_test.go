package kubeview_test

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview"
)

const (
	safeToEvict = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	region      = corev1.LabelTopologyRegion
	zone        = corev1.LabelTopologyZone
	hostname    = corev1.LabelHostname
)

type (
	pods       = []*corev1.Pod
	podChange  = func(*corev1.Pod)
	nodeChange = func(*corev1.Node)
)

// newNode is Ready in fsn1, with 2 GiB for each core. Its type is named after its cores.
func newNode(name string, cores int, changes ...nodeChange) *corev1.Node {
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
			hostname: name, region: "fsn1", zone: "fsn1-dc14",
			corev1.LabelArchStable: "amd64", corev1.LabelInstanceTypeStable: fmt.Sprint("cores-", cores),
		}},
		Status: corev1.NodeStatus{
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
			Allocatable: corev1.ResourceList{
				"cpu":    resource.MustParse(fmt.Sprint(cores)),
				"memory": resource.MustParse(fmt.Sprint(2*cores, "Gi")),
				"pods":   resource.MustParse("110"),
			},
		},
	}
	for _, change := range changes {
		change(node)
	}
	return node
}

func labelled(key, value string) nodeChange { return func(n *corev1.Node) { n.Labels[key] = value } }

func offering(name corev1.ResourceName, amount string) nodeChange {
	return func(n *corev1.Node) { n.Status.Allocatable[name] = resource.MustParse(amount) }
}

func tainted(key string, effect corev1.TaintEffect) nodeChange {
	return func(n *corev1.Node) { n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: key, Effect: effect}) }
}

// newPod is shop/NAME, labelled app=NAME. It belongs to a ReplicaSet, and runs on the Node "old".
func newPod(name, cpu string, changes ...podChange) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "shop", Name: name, Labels: map[string]string{"app": name}, Annotations: map[string]string{},
		},
		Spec: corev1.PodSpec{
			NodeName: "old",
			Affinity: &corev1.Affinity{},
			Containers: []corev1.Container{{
				Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": resource.MustParse(cpu)}},
			}},
		},
	}
	ownedBy("ReplicaSet")(pod)
	for _, change := range changes {
		change(pod)
	}
	return pod
}

func replicas(n int, name, cpu string, changes ...podChange) (all pods) {
	for i := range n {
		pod := newPod(name, cpu, changes...)
		pod.Name = fmt.Sprint(name, "-", i)
		all = append(all, pod)
	}
	return all
}

func on(node string) podChange { return func(p *corev1.Pod) { p.Spec.NodeName = node } }

func ownedBy(kind string) podChange {
	return func(p *corev1.Pod) { p.OwnerReferences = []metav1.OwnerReference{{Kind: kind, Controller: new(true)}} }
}

func of(replicaSet string) podChange {
	return func(p *corev1.Pod) { p.OwnerReferences[0].Name = replicaSet }
}

func createdAt(when time.Time) podChange {
	return func(p *corev1.Pod) { p.CreationTimestamp = metav1.NewTime(when) }
}

func annotated(key, value string) podChange {
	return func(p *corev1.Pod) { p.Annotations[key] = value }
}

func requesting(name corev1.ResourceName, amount string) podChange {
	return func(p *corev1.Pod) { p.Spec.Containers[0].Resources.Requests[name] = resource.MustParse(amount) }
}

func mounting(source corev1.VolumeSource) podChange {
	return func(p *corev1.Pod) { p.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: source}} }
}

func selecting(key, value string) podChange {
	return func(p *corev1.Pod) { p.Spec.NodeSelector = map[string]string{key: value} }
}

func requiring(key string, values ...string) podChange {
	term := corev1.NodeSelectorTerm{
		MatchExpressions: []corev1.NodeSelectorRequirement{{
			Key: key, Operator: corev1.NodeSelectorOpIn, Values: values,
		}},
	}
	return func(p *corev1.Pod) {
		p.Spec.Affinity.NodeAffinity = &corev1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
				NodeSelectorTerms: []corev1.NodeSelectorTerm{term},
			},
		}
	}
}

func ofApp(app string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}
}

func avoiding(app, topology string) podChange {
	return avoidingBy(corev1.PodAffinityTerm{TopologyKey: topology, LabelSelector: ofApp(app)})
}

func avoidingBy(term corev1.PodAffinityTerm) podChange {
	return func(p *corev1.Pod) {
		p.Spec.Affinity.PodAntiAffinity = &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{term},
		}
	}
}

func bare(p *corev1.Pod)        { p.OwnerReferences = nil }
func daemon(p *corev1.Pod)      { ownedBy("DaemonSet")(p) }
func terminating(p *corev1.Pod) { p.DeletionTimestamp = &metav1.Time{} }
func expendable(p *corev1.Pod)  { p.Spec.Priority = new(int32(-11)) }

func unschedulable(p *corev1.Pod) {
	p.Spec.NodeName = ""
	p.Status.Conditions = []corev1.PodCondition{{
		Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable,
	}}
}

// flagged are the taints that the autoscaler's flags name.
var flagged = contract.TransientTaints{
	Startup: []string{"warming"}, StartupPrefixes: []string{"boot.example.com/"}, Status: []string{"busy"},
}

func trim(node *corev1.Node) kubeview.Node { return kubeview.NewNode(node, flagged) }

// snapshotOf numbers the Nodes' servers from 1.
func snapshotOf(nodes []*corev1.Node, all pods, budgets ...*policyv1.PodDisruptionBudget) *kubeview.Snapshot {
	var trimmedNodes []kubeview.Node
	for i, node := range nodes {
		node.Spec.ProviderID = fmt.Sprint("hcloud://", i+1)
		trimmedNodes = append(trimmedNodes, trim(node))
	}
	var trimmedPods []*kubeview.Pod
	for _, pod := range all {
		trimmedPods = append(trimmedPods, kubeview.NewPod(pod))
	}
	var trimmedBudgets []kubeview.Budget
	for _, budget := range budgets {
		trimmedBudgets = append(trimmedBudgets, kubeview.NewBudget(budget))
	}
	return kubeview.NewSnapshot(trimmedNodes, trimmedPods, trimmedBudgets)
}

// oldNode has eight cores, and a label and a device that no template knows of.
func oldNode(all pods, budgets ...*policyv1.PodDisruptionBudget) *kubeview.Node {
	node := newNode(
		"old", 8, offering("example.com/fuse", "2"), labelled("disk", "nvme"),
		labelled("csi.hetzner.cloud/location", "fsn1"))

	return snapshotOf([]*corev1.Node{node}, all, budgets...).Node(1)
}
