package kubeview

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"unique"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	resourcehelper "k8s.io/component-helpers/resource"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
)

const (
	daemonSetAnnotation    = "cluster-autoscaler.kubernetes.io/daemonset-pod"
	safeToEvictAnnotation  = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	safeVolumesAnnotation  = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"
	expendableBelowDefault = -10 // --expendable-pods-priority-cutoff
)

// role is what becomes of a pod when its Node goes.
type role uint8

const (
	movable  role = iota // needs room elsewhere
	perNode              // a DaemonSet's or a mirror pod, which the next Node has too
	stopping             // was movable and is terminating, which never ends on a dead Node
	ignored              // has ended, or is expendable: cluster-autoscaler makes no room for it
)

// Pod is what decides where a pod can run and whether it can be evicted.
// There may be tens of thousands, so all that replicas have in common is interned.
type Pod struct {
	Namespace, Name string
	Ready           bool

	nodeName        unique.Handle[string]
	labels          podLabels
	requests        []request
	hostPorts       []hostPort
	constraints     constraints
	claim           string   // its first PersistentVolumeClaim
	ephemeralClaims []string // the claims that are deleted with it
	created         int64    // in Unix seconds
	workload        unique.Handle[string]
	safeToEvict     unique.Handle[string]
	marking         unique.Handle[Marking]

	role          role
	unschedulable bool
	localStorage  bool
	avoidsPods    bool // it has a required anti-affinity
}

type request struct {
	name   unique.Handle[corev1.ResourceName]
	amount int64
}

type hostPort struct {
	protocol corev1.Protocol
	port     int32
}

// NewPod trims a pod. It keeps nothing of the containers but their requests and host ports.
func NewPod(pod *corev1.Pod) *Pod {
	return &Pod{
		Namespace:       pod.Namespace,
		Name:            pod.Name,
		Ready:           slices.ContainsFunc(pod.Status.Conditions, isReady),
		nodeName:        unique.Make(pod.Spec.NodeName),
		labels:          labelsOf(pod),
		requests:        requestsOf(pod),
		hostPorts:       hostPortsOf(pod),
		constraints:     constraintsOf(pod),
		claim:           claimOf(pod),
		ephemeralClaims: ephemeralClaimsOf(pod),
		created:         pod.CreationTimestamp.Unix(),
		workload:        unique.Make(workloadOf(pod)),
		safeToEvict:     unique.Make(pod.Annotations[safeToEvictAnnotation]),
		marking:         unique.Make(MarkingOf(pod)),
		role:            roleOf(pod),
		unschedulable:   isUnschedulable(pod),
		localStorage:    hasLocalStorage(pod),
		avoidsPods:      len(antiAffinity(&pod.Spec)) > 0,
	}
}

// String returns namespace/name.
func (p *Pod) String() string { return p.Namespace + "/" + p.Name }

// Movable reports whether the pod needs room elsewhere when its Node goes.
func (p *Pod) Movable() bool { return p.role == movable }

// Workload returns namespace/Kind/name of the pod's controller, or "" if it has none.
func (p *Pod) Workload() string { return p.workload.Value() }

func comparePods(a, b *Pod) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

func roleOf(pod *corev1.Pod) role {
	_, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
	daemon := mirror || kindOf(workloadOf(pod)) == "DaemonSet" || pod.Annotations[daemonSetAnnotation] == "true"
	ended := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
	switch terminating := pod.DeletionTimestamp != nil; {
	case ended, daemon && terminating:
		return ignored
	case daemon:
		return perNode
	case schedulinghelper.PodPriority(pod) < expendableBelowDefault:
		return ignored
	case terminating:
		return stopping
	}
	return movable
}

func workloadOf(pod *corev1.Pod) string {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		return pod.Namespace + "/" + owner.Kind + "/" + owner.Name
	}
	return ""
}

func kindOf(workload string) string {
	_, rest, _ := strings.Cut(workload, "/")
	kind, _, _ := strings.Cut(rest, "/")
	return kind
}

func isReady(c corev1.PodCondition) bool {
	return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
}

// isUnschedulable is false for a pod that only waits for its victims to be preempted.
func isUnschedulable(pod *corev1.Pod) bool {
	refused := func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse &&
			c.Reason == corev1.PodReasonUnschedulable
	}
	return pod.Status.NominatedNodeName == "" && slices.ContainsFunc(pod.Status.Conditions, refused)
}

func requestsOf(pod *corev1.Pod) []request {
	asResized := resourcehelper.PodResourcesOptions{UseStatusResources: true}
	amounts := lo.Assign(resourcesOf(resourcehelper.PodRequests(pod, asResized)), Resources{corev1.ResourcePods: 1})
	requests := make([]request, 0, len(amounts))
	for _, name := range slices.Sorted(maps.Keys(amounts)) {
		if amounts[name] > 0 {
			requests = append(requests, request{unique.Make(name), amounts[name]})
		}
	}
	return requests
}

func hostPortsOf(pod *corev1.Pod) (ports []hostPort) {
	for i := range pod.Spec.Containers {
		for _, port := range pod.Spec.Containers[i].Ports {
			if port.HostPort != 0 {
				ports = append(ports, hostPort{port.Protocol, port.HostPort})
			}
		}
	}
	return ports
}

// claimOf ignores ephemeral volumes, which are made anew wherever the pod goes.
func claimOf(pod *corev1.Pod) string {
	volume, _ := lo.Find(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil })
	return lo.FromPtr(volume.PersistentVolumeClaim).ClaimName
}

func ephemeralClaimsOf(pod *corev1.Pod) (claims []string) {
	for _, volume := range pod.Spec.Volumes {
		if volume.Ephemeral != nil {
			claims = append(claims, pod.Namespace+"/"+pod.Name+"-"+volume.Name)
		}
	}
	return claims
}

func hasLocalStorage(pod *corev1.Pod) bool {
	disposable := strings.Split(pod.Annotations[safeVolumesAnnotation], ",")
	return slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		onDisk := v.HostPath != nil || v.EmptyDir != nil && v.EmptyDir.Medium != corev1.StorageMediumMemory
		return onDisk && !slices.Contains(disposable, v.Name)
	})
}

// podLabels is a labels.Labels in the form "key=value,key=value", which replicas share.
// No key or value can hold either sign.
type podLabels struct{ text unique.Handle[string] }

func labelsOf(pod *corev1.Pod) podLabels {
	return podLabels{unique.Make(labels.Set(pod.Labels).String())}
}

func (l podLabels) Lookup(key string) (value string, exists bool) {
	for label := range strings.SplitSeq(l.text.Value(), ",") {
		if k, v, _ := strings.Cut(label, "="); k == key {
			return v, true
		}
	}
	return "", false
}

func (l podLabels) Has(key string) bool {
	_, exists := l.Lookup(key)
	return exists
}

func (l podLabels) Get(key string) string {
	value, _ := l.Lookup(key)
	return value
}
