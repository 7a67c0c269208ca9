//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/yaml"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

const (
	csiDriver     = "csi.hetzner.cloud"
	csiMaxVolumes = 16
)

type hardware struct {
	arch             string
	cores, memoryKiB int64
}

// measured is what real kubelets have reported. It owes nothing to the
// provider's template, so a template that promises too much strands a pod.
var measured = map[string]hardware{
	"cx23":  {"amd64", 2, 3918244},
	"cx33":  {"amd64", 4, 7944076},
	"cpx22": {"amd64", 2, 3814 << 10},
	"cpx32": {"amd64", 4, 7938240},
	"cax11": {"arm64", 2, 3907112},
}

var zones = map[string]string{"fsn1": "fsn1-dc14", "nbg1": "nbg1-dc3", "hel1": "hel1-dc2"}

// kubelets stands in for the kubelet, the node lifecycle controller, the cloud controller manager and the CSI driver.
// A running server whose user data is a cloud-config gets a Node, for as long as it exists.
type kubelets struct {
	*controlPlane
	cloud *simulator.Cloud
	// joinToken is text that a server's user data must have, in a project that several clusters share.
	joinToken string
	// joined has the last status of each server that has a Node.
	joined map[string]string
	// slow, while set, has Nodes register as not ready.
	slow atomic.Bool
}

// brokenSnapshot is an image whose Nodes register, and never become Ready.
const brokenSnapshot = 9666

func startKubelets(cp *controlPlane, cloud *simulator.Cloud, joinToken string) *kubelets {
	k := &kubelets{controlPlane: cp, cloud: cloud, joinToken: joinToken, joined: map[string]string{}}
	cp.repeat("the stand-in for the kubelet", k.sync)
	return k
}

func (k *kubelets) sync(ctx context.Context) error {
	gone := maps.Clone(k.joined)
	for _, server := range k.cloud.Servers() {
		delete(gone, server.Name)
		var err error
		switch last := k.joined[server.Name]; {
		case last == "" && server.Status == simulator.Running && k.admits(server.UserData):
			err = k.join(ctx, server)
		case last == simulator.Running && server.Status == simulator.Off:
			err = k.report(ctx, server.Name, corev1.ConditionUnknown)
		default:
			continue
		}
		if err != nil {
			return err
		}
		k.joined[server.Name] = server.Status
	}
	for name := range gone {
		err := k.kube.CoreV1().Nodes().Delete(ctx, name, metav1.DeleteOptions{})
		if err != nil && !apierrors.IsNotFound(err) { // The try command deletes its own.
			return err
		}
		delete(k.joined, name)
	}
	return nil
}

func (k *kubelets) admits(userData string) bool {
	return strings.HasPrefix(userData, "#cloud-config") && strings.Contains(userData, k.joinToken)
}

func (k *kubelets) join(ctx context.Context, server simulator.Server) error {
	node := readyNode(server.Name, fmt.Sprintf("hcloud://%d", server.ID), measured[server.Type])
	maps.Copy(node.Labels, map[string]string{
		corev1.LabelInstanceTypeStable:       server.Type,
		corev1.LabelTopologyRegion:           server.Location,
		corev1.LabelTopologyZone:             zones[server.Location],
		csiDriver + "/location":              server.Location,
		"instance.hetzner.cloud/provided-by": "cloud",
	})
	if err := applyCloudInit(node, server.UserData); err != nil {
		return fmt.Errorf("user data of %s: %w", server.Name, err)
	}
	ready := &node.Status.Conditions[0]
	if k.slow.Load() || server.Image == brokenSnapshot {
		ready.Status = corev1.ConditionFalse
		node.Spec.Taints = append(node.Spec.Taints, taintsOf[ready.Status]...)
	}
	// The CSINode comes first: an autoscaler that reads them fails on a Node without one.
	_, err := k.kube.StorageV1().CSINodes().Create(ctx, &storagev1.CSINode{
		ObjectMeta: metav1.ObjectMeta{Name: node.Name},
		Spec: storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{{
			Name: csiDriver, NodeID: node.Name,
			Allocatable: &storagev1.VolumeNodeResources{Count: new(int32(csiMaxVolumes))},
		}}},
	}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	// Only a Node that has been Ready for a while is a model to the autoscaler, and proof of its image to the provider.
	if booted := server.Created.Add(time.Minute); booted.Before(time.Now()) {
		node.CreationTimestamp = metav1.NewTime(booted)
		ready.LastTransitionTime = node.CreationTimestamp
		return k.restoreNode(ctx, node)
	}
	_, err = k.kube.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
	return err
}

// taintsOf has the taints that go with each status of the Ready condition.
var taintsOf = map[corev1.ConditionStatus][]corev1.Taint{
	corev1.ConditionFalse: {{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule}},
	corev1.ConditionUnknown: {
		{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoSchedule},
		{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoExecute},
	},
}

// report changes a Node's Ready condition, and its taints with it. No pod is evicted for them.
func (k *kubelets) report(ctx context.Context, name string, status corev1.ConditionStatus) error {
	nodes := k.kube.CoreV1().Nodes()
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		node, err := nodes.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		node.Status.Conditions[0].Status = status
		node.Status.Conditions[0].LastTransitionTime = metav1.Now()
		node, err = nodes.UpdateStatus(ctx, node, metav1.UpdateOptions{})
		if err != nil {
			return err
		}
		others := slices.DeleteFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
			return taint.Key == corev1.TaintNodeNotReady || taint.Key == corev1.TaintNodeUnreachable
		})
		node.Spec.Taints = slices.Concat(others, taintsOf[status])
		_, err = nodes.Update(ctx, node, metav1.UpdateOptions{})
		return err
	})
}

func readyNode(name, providerID string, h hardware) *corev1.Node {
	const evictionThresholdKiB = 100 << 10
	resources := func(memoryKiB int64) corev1.ResourceList {
		return corev1.ResourceList{
			corev1.ResourceCPU:    *resource.NewQuantity(h.cores, resource.DecimalSI),
			corev1.ResourceMemory: *resource.NewQuantity(memoryKiB<<10, resource.BinarySI),
			corev1.ResourcePods:   resource.MustParse("110"),
		}
	}
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
			corev1.LabelHostname: name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: h.arch,
		}},
		Spec: corev1.NodeSpec{ProviderID: providerID},
		Status: corev1.NodeStatus{
			Capacity:    resources(h.memoryKiB),
			Allocatable: resources(h.memoryKiB - evictionThresholdKiB),
			Conditions: []corev1.NodeCondition{
				{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now()},
			},
		},
	}
}

// cloudInit returns user data of the examples' kind, which writes a k3s config.
func cloudInit(label string, taints ...corev1.Taint) string {
	var written []string
	for _, taint := range taints {
		written = append(written, taint.ToString())
	}
	k3s := fmt.Sprintf("{node-label: [%s], node-taint: [%s]}", label, strings.Join(written, ", "))
	return fmt.Sprintf("#cloud-config\nwrite_files: [{path: /etc/rancher/k3s/config.yaml, content: %q}]\n", k3s)
}

// applyCloudInit gives a Node the labels and taints of the k3s config in its user data.
func applyCloudInit(node *corev1.Node, userData string) error {
	var cloudConfig struct {
		Files []struct{ Content string } `json:"write_files"`
	}
	if err := yaml.Unmarshal([]byte(userData), &cloudConfig); err != nil {
		return err
	}
	var k3s struct {
		Labels []string `json:"node-label"`
		Taints []string `json:"node-taint"`
	}
	for _, file := range cloudConfig.Files {
		if err := yaml.Unmarshal([]byte(file.Content), &k3s); err != nil {
			return err
		}
	}
	for _, label := range k3s.Labels {
		key, value, _ := strings.Cut(label, "=")
		node.Labels[key] = value
	}
	for _, taint := range k3s.Taints {
		pair, effect, _ := strings.Cut(taint, ":")
		key, value, _ := strings.Cut(pair, "=")
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{
			Key: key, Value: value, Effect: corev1.TaintEffect(effect),
		})
	}
	return nil
}
