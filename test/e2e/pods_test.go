//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"slices"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

type podOption func(*corev1.Pod)

func selecting(key, value string) podOption {
	return func(pod *corev1.Pod) { pod.Spec.NodeSelector[key] = value }
}

func tolerating(key string) podOption {
	return func(pod *corev1.Pod) {
		pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{
			Key: key, Operator: corev1.TolerationOpExists,
		})
	}
}

func needing(name corev1.ResourceName, amount string) podOption {
	return func(pod *corev1.Pod) { pod.Spec.Containers[0].Resources.Requests[name] = resource.MustParse(amount) }
}

func needingMemory(amount string) podOption { return needing(corev1.ResourceMemory, amount) }

func sharingNodes(pod *corev1.Pod) { pod.Spec.Containers[0].Ports = nil }

func safeToEvict(pod *corev1.Pod) {
	pod.Annotations = map[string]string{"cluster-autoscaler.kubernetes.io/safe-to-evict": "true"}
}

// newPod returns a pod that needs a Node to itself, as they all want the same host port.
func newPod(options ...podOption) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "app-"},
		Spec: corev1.PodSpec{
			NodeSelector:                  map[string]string{},
			TerminationGracePeriodSeconds: new(int64(0)), // No kubelet would confirm the end.
			Containers: []corev1.Container{{
				Name: "app", Image: "registry.example/app",
				Ports: []corev1.ContainerPort{{ContainerPort: 80, HostPort: 80}},
				Resources: corev1.ResourceRequirements{
					Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m")},
				},
			}},
		},
	}
	for _, apply := range options {
		apply(pod)
	}
	return pod
}

func (c *cluster) createPod(options ...podOption) (name string) {
	created, err := c.kube.CoreV1().Pods(metav1.NamespaceDefault).Create(c.t.Context(),
		newPod(options...), metav1.CreateOptions{})
	require.NoError(c.t, err)
	return created.Name
}

// addPods waits for the scheduler's verdict, so that an autoscaler started next sees the pods together.
func (c *cluster) addPods(n int, options ...podOption) (names []string) {
	for range n {
		names = append(names, c.createPod(options...))
	}
	c.await("the scheduler", func() bool {
		return !slices.ContainsFunc(c.pods(), func(pod corev1.Pod) bool { return len(pod.Status.Conditions) == 0 })
	})
	return names
}

func (c *cluster) pods() []corev1.Pod {
	list, err := c.kube.CoreV1().Pods(metav1.NamespaceDefault).List(c.t.Context(), metav1.ListOptions{})
	require.NoError(c.t, err)
	return list.Items
}

// bindings returns the Node of each pod that has one.
func (c *cluster) bindings() map[string]string {
	nodes := map[string]string{}
	for _, pod := range c.pods() {
		if pod.Spec.NodeName != "" {
			nodes[pod.Name] = pod.Spec.NodeName
		}
	}
	return nodes
}

func (c *cluster) awaitBound(n int) {
	c.t.Helper()
	c.await(fmt.Sprintf("%d pods to be bound", n), func() bool { return len(c.bindings()) >= n })
}

func (c *cluster) deletePod(name string) {
	require.NoError(c.t,
		c.kube.CoreV1().Pods(metav1.NamespaceDefault).Delete(c.t.Context(), name, *metav1.NewDeleteOptions(0)))
}

func (c *cluster) deletePods() {
	require.NoError(c.t, c.kube.CoreV1().Pods(metav1.NamespaceDefault).DeleteCollection(c.t.Context(),
		metav1.DeleteOptions{}, metav1.ListOptions{}))
}

// mountingVolumes makes n bound claims on Hetzner volumes in a location, for one pod.
func (c *cluster) mountingVolumes(prefix, location string, n int) podOption {
	var volumes []corev1.Volume
	modes := []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	size := corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("10Gi")}
	where := &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchExpressions: []corev1.NodeSelectorRequirement{
			{Key: csiDriver + "/location", Operator: corev1.NodeSelectorOpIn, Values: []string{location}},
		},
	}}}}
	for i := range n {
		name := fmt.Sprintf("%s-%d", prefix, i)
		_, err := c.kube.CoreV1().PersistentVolumes().Create(c.t.Context(), &corev1.PersistentVolume{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec: corev1.PersistentVolumeSpec{AccessModes: modes, Capacity: size,
				NodeAffinity: where, PersistentVolumeSource: corev1.PersistentVolumeSource{
					CSI: &corev1.CSIPersistentVolumeSource{Driver: csiDriver, VolumeHandle: name},
				}},
		}, metav1.CreateOptions{})
		require.NoError(c.t, err)
		_, err = c.kube.CoreV1().PersistentVolumeClaims(metav1.NamespaceDefault).Create(c.t.Context(),
			&corev1.PersistentVolumeClaim{
				ObjectMeta: metav1.ObjectMeta{
					Name: name, Annotations: map[string]string{"pv.kubernetes.io/bind-completed": "yes"},
				},
				Spec: corev1.PersistentVolumeClaimSpec{
					AccessModes: modes, VolumeName: name, Resources: corev1.VolumeResourceRequirements{Requests: size},
				},
			}, metav1.CreateOptions{})
		require.NoError(c.t, err)
		volumes = append(volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name},
		}})
	}
	return func(pod *corev1.Pod) { pod.Spec.Volumes = volumes }
}

// replicated selects the pods of addReplicas.
var replicated = &metav1.LabelSelector{MatchLabels: map[string]string{"app": "replicated"}}

// addReplicas adds a ReplicaSet, and stands in for its controller. Each pod
// takes most of a small Node, so that the autoscaler has no reason of its own to move it.
func (c *cluster) addReplicas(n int) {
	pod := newPod(needing(corev1.ResourceCPU, "1500m"))
	pod.Labels = replicated.MatchLabels
	set, err := c.kube.AppsV1().ReplicaSets(metav1.NamespaceDefault).Create(c.t.Context(), &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Name: "app"},
		Spec: appsv1.ReplicaSetSpec{
			Replicas: new(int32(n)), Selector: replicated,
			Template: corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec},
		},
	}, metav1.CreateOptions{})
	require.NoError(c.t, err)
	pod.OwnerReferences = []metav1.OwnerReference{
		*metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("ReplicaSet")),
	}

	pods := c.kube.CoreV1().Pods(metav1.NamespaceDefault)
	c.repeat("the stand-in for the ReplicaSet controller", func(ctx context.Context) error {
		list, err := pods.List(ctx, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(replicated)})
		if err == nil && len(list.Items) < n {
			_, err = pods.Create(ctx, pod, metav1.CreateOptions{})
		}
		return err
	})
	c.awaitBound(n)
}

// forbidDisruption adds a budget that lets none of addReplicas' pods go.
// With no controller to fill it in, its status allows none.
func (c *cluster) forbidDisruption() (lift func()) {
	budgets := c.kube.PolicyV1().PodDisruptionBudgets(metav1.NamespaceDefault)
	budget, err := budgets.Create(c.t.Context(), &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: "app"},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: replicated, MaxUnavailable: new(intstr.FromInt32(0))},
	}, metav1.CreateOptions{})
	require.NoError(c.t, err)
	return func() { require.NoError(c.t, budgets.Delete(c.t.Context(), budget.Name, metav1.DeleteOptions{})) }
}
