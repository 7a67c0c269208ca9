package integration_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

func TestTemplateHasEveryLabelOfARealNodeThenThePools(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.configure(`"web": {
			"labels": {"role": "edge", "topology.kubernetes.io/zone": "mine"},
			"taints": [{"key": "role", "value": "edge", "effect": "NoSchedule"}]}`)
		r.start("0:3:cax21:hel1:web")
		r.group("web").TemplateNodeInfo().Node.Spec.Taints[0].Key = "the caller's to modify"
		template := r.group("web").TemplateNodeInfo()

		require.Equal(t, map[string]string{
			"kubernetes.io/hostname":                   template.Node.Name,
			"kubernetes.io/os":                         "linux",
			"kubernetes.io/arch":                       "arm64",
			"node.kubernetes.io/instance-type":         "cax21",
			"topology.kubernetes.io/region":            "hel1",
			"topology.kubernetes.io/zone":              "mine",
			"beta.kubernetes.io/os":                    "linux",
			"beta.kubernetes.io/arch":                  "arm64",
			"beta.kubernetes.io/instance-type":         "cax21",
			"failure-domain.beta.kubernetes.io/region": "hel1",
			"failure-domain.beta.kubernetes.io/zone":   "hel1-dc2",
			"csi.hetzner.cloud/location":               "hel1",
			"instance.hetzner.cloud/provided-by":       "cloud",
			"hcloud/node-group":                        "web",
			"role":                                     "edge",
		}, template.Node.Labels)
		require.Equal(t, []corev1.Taint{{Key: "role", Value: "edge", Effect: "NoSchedule"}}, template.Node.Spec.Taints)
		require.Equal(t, "csi.hetzner.cloud", template.CSINode.Spec.Drivers[0].Name)
		require.EqualValues(t, 16, *template.CSINode.Spec.Drivers[0].Allocatable.Count)
	})
}

func TestTemplateHasTheCSIDriverOnlyWhileANodeHasIt(t *testing.T) {
	const label = "csi.hetzner.cloud/location"
	simulate(t, func(t *testing.T, r *rig) {
		c := newCluster(r)
		r.kube().SetRegistration(func(_ simulator.Server, node *corev1.Node) { delete(node.Labels, label) })
		worker := c.add(1, "cx23")[0]
		r.configure(`"web": {}, "told": {"labels": {"` + label + `": "fsn1"}}`)
		r.start("0:3:cx23:fsn1:web", "0:3:cx23:fsn1:told")
		c.run(3 * time.Minute)
		template := r.group("web").TemplateNodeInfo()
		require.NotContains(t, template.Node.Labels, label)
		require.Empty(t, template.CSINode.Spec.Drivers)
		require.Len(t, r.group("told").TemplateNodeInfo().CSINode.Spec.Drivers, 1)

		r.kube().UpdateNode(c.node(worker).Name, func(node *corev1.Node) { node.Labels[label] = "fsn1" })
		c.run(time.Minute)
		template = r.group("web").TemplateNodeInfo()
		require.Contains(t, template.Node.Labels, label)
		require.Len(t, template.CSINode.Spec.Drivers, 1)
	})
}

func TestTemplateMemoryIsJustBelowEveryMeasuredNode(t *testing.T) {
	// Capacities in Ki, as users of Karpenter providers for Hetzner and of kube-hetzner have reported them.
	for serverType, measured := range map[string][]int64{
		"cpx22": {3814 << 10}, "cx33": {7751 << 10, 7944076}, "cax11": {3907112},
		"cx23": {3918244}, "cpx32": {7938240}, "cx43": {15995704},
	} {
		simulateCase(t, serverType, func(t *testing.T, r *rig) {
			r.start("0:3:" + serverType + ":fsn1:web")
			modelled := r.group("web").TemplateNodeInfo().Node.Status.Capacity.Memory().Value() >> 10
			for _, ki := range measured {
				require.LessOrEqual(t, modelled, ki)
				require.InEpsilon(t, ki, modelled, 0.01)
			}
		})
	}
}

func TestAllocatableLeavesOutReservedAndEvictionThresholds(t *testing.T) {
	describe := func(list corev1.ResourceList) []string {
		return []string{
			list.Cpu().String(), list.Memory().String(), list.StorageEphemeral().String(), list.Pods().String(),
		}
	}
	simulate(t, func(t *testing.T, r *rig) {
		r.configure(`"web": {}, "tuned": {"reserved": {"cpu": 0.25, "memory": ` +
			`"500Mi", "ephemeral-storage": "1G"}, "maxPods": 30}`)
		r.start("0:3:cx23:fsn1:web", "0:3:cx23:fsn1:tuned")
		plain, tuned := r.group("web").TemplateNodeInfo().Node.Status, r.group("tuned").TemplateNodeInfo().Node.Status

		require.Equal(t, []string{"2", "3808Mi", "40G", "110"}, describe(plain.Capacity))
		require.Equal(t, []string{"2", "3708Mi", "36G", "110"}, describe(plain.Allocatable))
		require.Equal(t, []string{"2", "3808Mi", "40G", "30"}, describe(tuned.Capacity))
		require.Equal(t, []string{"1750m", "3208Mi", "35G", "30"}, describe(tuned.Allocatable))
	})
}
