package main

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// podSecret is in every pod's environment, arguments and annotations.
const podSecret = "hunter2"

var longAgo = metav1.NewTime(time.Date(1999, 1, 1, 0, 0, 0, 0, time.UTC))

func nodeName(id int) string { return fmt.Sprintf("workers-%016x", id) }

func uid(i int) types.UID { return types.UID(fmt.Sprintf("%08x-7c1e-4f5a-9b3d-2e8a6c4f1d07", i)) }

func managedFields(size int) []metav1.ManagedFieldsEntry {
	fields := &metav1.FieldsV1{}
	fields.SetRawString(`{"f:` + strings.Repeat("x", size/2) + `":{}}`)
	return []metav1.ManagedFieldsEntry{
		{Manager: "kube-controller-manager", FieldsV1: fields}, {Manager: "kubelet", FieldsV1: fields},
	}
}

// largeNode returns the Ready Node of a server, of a realistic size.
func largeNode(id int) *corev1.Node {
	size := corev1.ResourceList{
		"cpu": resource.MustParse("16"), "memory": resource.MustParse("32Gi"), "pods": resource.MustParse("110"),
		"ephemeral-storage": resource.MustParse("300Gi"), "hugepages-1Gi": {}, "hugepages-2Mi": {},
	}
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name:              nodeName(id),
			UID:               uid(id),
			ResourceVersion:   "1",
			CreationTimestamp: longAgo,
			ManagedFields:     managedFields(3000),
			Labels:            map[string]string{corev1.LabelHostname: nodeName(id)},
		},
		Spec:   corev1.NodeSpec{ProviderID: fmt.Sprint("hcloud://", id)},
		Status: corev1.NodeStatus{Capacity: size, Allocatable: size},
	}
	for i := range 15 {
		node.Labels[fmt.Sprint("topology.example.com/label-", i)] = "fsn1-dc14"
	}
	node.Status.Conditions = []corev1.NodeCondition{{
		Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastTransitionTime: longAgo,
	}}
	for _, kind := range []corev1.NodeConditionType{
		corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure,
	} {
		node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{
			Type: kind, Status: corev1.ConditionFalse, LastTransitionTime: longAgo,
		})
	}
	for i := range 50 {
		image := fmt.Sprint("registry.example.com/team/image-", i)
		node.Status.Images = append(node.Status.Images, corev1.ContainerImage{
			Names: []string{image + ":v1.2.3", fmt.Sprintf("%s@sha256:%064x", image, i)},
		})
	}
	return node
}

// largePod returns the i-th pod, on the Node of a server. Each workload has five
// replicas, with constraints that no other has. One in five is a StatefulSet.
func largePod(i, serverID int) *corev1.Pod {
	workload := i / 5
	app := fmt.Sprint("service-", workload)
	own := &metav1.LabelSelector{MatchLabels: map[string]string{"app.kubernetes.io/name": app}}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: fmt.Sprint("team-", workload%40), Name: fmt.Sprintf("%s-6d4cf56db6-%05x", app, i),
			UID:               uid(i),
			ResourceVersion:   fmt.Sprint(100_000_000 + i),
			CreationTimestamp: longAgo,
			ManagedFields:     managedFields(4500),
			Labels: map[string]string{
				"app.kubernetes.io/name":       app,
				"app.kubernetes.io/instance":   app + "-production",
				"app.kubernetes.io/version":    "1.2.3",
				"app.kubernetes.io/managed-by": "Helm",
				"helm.sh/chart":                app + "-0.1.0",
				"pod-template-hash":            fmt.Sprintf("%010x", workload),
			},
			Annotations: map[string]string{
				"kubectl.kubernetes.io/last-applied-configuration": podSecret + strings.Repeat(" ", 500),
			},
			OwnerReferences: []metav1.OwnerReference{{
				APIVersion: "apps/v1", Kind: "ReplicaSet", Name: app, UID: uid(workload), Controller: new(true),
			}},
		},
		Spec: corev1.PodSpec{
			NodeName:     nodeName(serverID),
			NodeSelector: map[string]string{corev1.LabelOSStable: "linux"},
			Tolerations: []corev1.Toleration{
				{
					Key:               corev1.TaintNodeNotReady,
					Operator:          corev1.TolerationOpExists,
					Effect:            corev1.TaintEffectNoExecute,
					TolerationSeconds: new(int64(300)),
				},
				{
					Key:               corev1.TaintNodeUnreachable,
					Operator:          corev1.TolerationOpExists,
					Effect:            corev1.TaintEffectNoExecute,
					TolerationSeconds: new(int64(300)),
				},
			},
			Affinity: &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
				RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{
					TopologyKey: corev1.LabelHostname, LabelSelector: own,
				}},
			}},
			TopologySpreadConstraints: []corev1.TopologySpreadConstraint{{
				MaxSkew:           1,
				TopologyKey:       corev1.LabelTopologyZone,
				WhenUnsatisfiable: corev1.ScheduleAnyway,
				LabelSelector:     own,
			}},
			Volumes: []corev1.Volume{{
				Name: "kube-api-access", VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{}},
			}},
		},
		Status: corev1.PodStatus{Phase: corev1.PodRunning},
	}
	if workload%5 == 4 {
		pod.OwnerReferences[0].Kind = "StatefulSet"
		pod.Labels["statefulset.kubernetes.io/pod-name"] = pod.Name
		claim := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data-" + pod.Name}
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{
			Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: claim},
		})
	}
	for _, name := range []string{"app", "proxy"} {
		addContainer(pod, name)
	}
	for _, kind := range []corev1.PodConditionType{
		corev1.PodReadyToStartContainers, corev1.PodInitialized, corev1.PodReady, corev1.ContainersReady,
		corev1.PodScheduled,
	} {
		pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{
			Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: longAgo,
		})
	}
	return pod
}

func addContainer(pod *corev1.Pod, name string) {
	size := corev1.ResourceList{"cpu": resource.MustParse("100m"), "memory": resource.MustParse("256Mi")}
	container := corev1.Container{
		Name: name, Image: "registry.example.com/team/" + name + ":v1.2.3",
		Command: []string{"/bin/" + name, podSecret}, Args: []string{"--password=" + podSecret},
		Ports:     []corev1.ContainerPort{{Name: "http", ContainerPort: 8080}},
		Resources: corev1.ResourceRequirements{Requests: size, Limits: size},
		VolumeMounts: []corev1.VolumeMount{{
			Name: "kube-api-access", MountPath: "/var/run/secrets/kubernetes.io/serviceaccount",
		}},
	}
	for i := range 15 {
		container.Env = append(container.Env, corev1.EnvVar{
			Name: fmt.Sprint("DATABASE_SETTING_", i), Value: "postgres://app:" + podSecret + "@db.example.com:5432/app",
		})
	}
	pod.Spec.Containers = append(pod.Spec.Containers, container)
	pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{
		Name: name, Ready: true, Image: container.Image, ImageID: fmt.Sprintf("%s@sha256:%064x", container.Image, 0),
		ContainerID: fmt.Sprintf("containerd://%064x", 0), Resources: &container.Resources,
	})
}
