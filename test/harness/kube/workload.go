package kube

import (
	"cmp"
	"sync/atomic"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Namespace holds the workloads that name no other.
const Namespace = "default"

// DaemonSetRequests are those of the one DaemonSet, which has a pod on every Node.
var DaemonSetRequests = Resources{CPU: 300, Memory: 300}

// Workload is a ReplicaSet, or with a Length a Job.
type Workload struct {
	Name, Namespace string
	Replicas        int
	// CPU and Memory are each pod's requests, in thousandths of a core and in MiB.
	CPU, Memory int64
	// Length is how long each pod must run without a break.
	Length time.Duration
	// ReadyAfter is how long a pod runs before it is Ready.
	ReadyAfter time.Duration
	// StopTime is how long a pod takes to stop. The default is 20 seconds.
	StopTime time.Duration
	// MaxUnavailable, if set, gives the workload a disruption budget of its name.
	MaxUnavailable *int

	// OnePerNode is a required anti-affinity by host name.
	OnePerNode bool
	// SpreadOverLocations is a required spread by region, with a skew of 1.
	SpreadOverLocations bool
	// VolumeIn gives the pods a claim whose volume is in this location.
	VolumeIn string
	// LocalVolume gives the pods one claim of the workload's name. Its volume is made on the Node where
	// the first of them runs, and keeps them there. It stays Bound until DeleteClaim.
	LocalVolume bool
	// Edit changes the pods' template. The scheduler honours a selector, a node affinity and tolerations.
	Edit func(*corev1.Pod)

	// volumeHost names the Node of the local volume, once there is one. Snapshots read it without the lock.
	volumeHost *atomic.Pointer[string]
}

func (w *Workload) meta() metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: cmp.Or(w.Namespace, Namespace), Name: w.Name,
		UID: types.UID(w.Name), CreationTimestamp: metav1.Now(),
	}
}

func (w *Workload) selector() *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": w.Name}}
}

// owner returns the object that controls the pods. The autoscaler evicts no pod whose owner does not exist.
func (w *Workload) owner(replicas int) (schema.GroupVersionResource, schema.GroupVersionKind, object) {
	count := new(int32(replicas))
	if w.Length > 0 {
		return jobs, batchv1.SchemeGroupVersion.WithKind("Job"), &batchv1.Job{
			ObjectMeta: w.meta(), Spec: batchv1.JobSpec{Parallelism: count, Completions: count},
		}
	}
	return replicaSets, appsv1.SchemeGroupVersion.WithKind("ReplicaSet"), &appsv1.ReplicaSet{
		ObjectMeta: w.meta(), Spec: appsv1.ReplicaSetSpec{Replicas: count, Selector: w.selector()},
	}
}

func (w *Workload) template() *corev1.Pod {
	_, kind, owner := w.owner(w.Replicas)
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: owner.GetNamespace(), Labels: w.selector().MatchLabels, Annotations: map[string]string{},
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(owner, kind)},
		},
		Spec:   podSpec(Resources{w.CPU, w.Memory}),
		Status: corev1.PodStatus{Phase: corev1.PodPending},
	}
	grace := max(w.StopTime.Seconds(), corev1.DefaultTerminationGracePeriodSeconds)
	pod.Spec.TerminationGracePeriodSeconds = new(int64(grace))
	if w.OnePerNode {
		pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{
				LabelSelector: w.selector(), TopologyKey: corev1.LabelHostname,
			}},
		}}
	}
	if w.SpreadOverLocations {
		pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
			MaxSkew:           1,
			TopologyKey:       corev1.LabelTopologyRegion,
			WhenUnsatisfiable: corev1.DoNotSchedule,
			LabelSelector:     w.selector(),
		}}
	}
	if w.VolumeIn != "" || w.LocalVolume {
		pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: w.Name},
		}}}
	}
	if w.Edit != nil {
		w.Edit(pod)
	}
	return pod
}

func podSpec(requests Resources) corev1.PodSpec {
	return corev1.PodSpec{
		SchedulerName: corev1.DefaultSchedulerName,
		Containers: []corev1.Container{{
			Name: "main", Resources: corev1.ResourceRequirements{Requests: requests.list()},
		}},
	}
}

func (w *Workload) disruptionBudget() *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{
		ObjectMeta: w.meta(),
		Spec: policyv1.PodDisruptionBudgetSpec{
			Selector: w.selector(), MaxUnavailable: new(intstr.FromInt(*w.MaxUnavailable)),
		},
	}
}

func (w *Workload) volume() (*corev1.PersistentVolumeClaim, *corev1.PersistentVolume) {
	claim := &corev1.PersistentVolumeClaim{
		ObjectMeta: w.meta(),
		Spec:       corev1.PersistentVolumeClaimSpec{VolumeName: w.Name},
		Status:     corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimBound},
	}
	claim.Annotations = map[string]string{"pv.kubernetes.io/bind-completed": "yes"}
	return claim, &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: w.Name},
		Spec: corev1.PersistentVolumeSpec{
			PersistentVolumeSource: corev1.PersistentVolumeSource{
				CSI: &corev1.CSIPersistentVolumeSource{Driver: "csi.hetzner.cloud", VolumeHandle: w.Name},
			},
			ClaimRef:     &corev1.ObjectReference{Namespace: Namespace, Name: w.Name, UID: claim.UID},
			NodeAffinity: &corev1.VolumeNodeAffinity{Required: NodesWith(volumeLocationLabel, w.VolumeIn)},
		},
		Status: corev1.PersistentVolumeStatus{Phase: corev1.VolumeBound},
	}
}

// NodesWith selects the Nodes on which a label has one of the values.
func NodesWith(label string, values ...string) *corev1.NodeSelector {
	return &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchExpressions: []corev1.NodeSelectorRequirement{{
			Key: label, Operator: corev1.NodeSelectorOpIn, Values: values,
		}},
	}}}
}

func daemonSet() *appsv1.DaemonSet {
	spec := podSpec(DaemonSetRequests)
	spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	return &appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "network", UID: "network"},
		Spec:       appsv1.DaemonSetSpec{Template: corev1.PodTemplateSpec{Spec: spec}},
	}
}

func daemonPod(node string) *corev1.Pod {
	owner := daemonSet()
	name := owner.Name + "-" + node
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: owner.Namespace, Name: name, UID: types.UID(name), CreationTimestamp: metav1.Now(),
			OwnerReferences: []metav1.OwnerReference{
				*metav1.NewControllerRef(owner, appsv1.SchemeGroupVersion.WithKind("DaemonSet")),
			},
		},
		Spec:   owner.Spec.Template.Spec,
		Status: runningStatus(),
	}
	pod.Spec.NodeName = node
	return pod
}
