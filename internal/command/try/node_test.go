package try_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/yaml"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/command/try"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract"
	"github.com/hetznerautoscaler/hetzner-autoscaler/test/harness/kube"
)

func failing(result *try.Result) (what []string) {
	for _, d := range result.Comparison.Differences {
		if d.Fails {
			what = append(what, d.What)
		}
	}
	return what
}

func TestThePrintedSettingsMakeAWrongPoolPass(t *testing.T) {
	t.Parallel()
	simulate(t, func(t *testing.T, w *world) {
		w.configure(`"labels": {"role": "web", "gone": "yes"}, "taints": ["old=yes:NoSchedule"],
			"reserved": {"cpu": "100m"},`)
		w.register(func(node *corev1.Node) {
			node.Labels["role"], node.Labels["fast"], node.Labels["k3s.io/hostname"] = "edge", "true", node.Name
			delete(node.Labels, corev1.LabelTopologyZone)
			node.Spec.Taints = []corev1.Taint{{Key: "role", Value: "edge", Effect: corev1.TaintEffectNoSchedule}}
			node.Status.Allocatable = corev1.ResourceList{
				"cpu": resource.MustParse("1750m"), "memory": resource.MustParse("3292712Ki"),
				"ephemeral-storage": resource.MustParse("30G"), "pods": resource.MustParse("60"),
			}
		})
		result := w.try()
		require.Equal(t, try.Differs, result.Outcome)
		assert.Equal(t, []string{
			"label gone", "label role", "taint old", "taint role",
			"pod limit", "allocatable cpu", "allocatable memory", "allocatable ephemeral-storage",
		}, failing(result))
		w.requireNothingLeft(result)

		_, pasted, _ := strings.Cut(w.out.String(), "in its entry:\n\n")
		assert.Equal(t, `labels:
  fast: "true"
  role: edge
maxPods: 60
omitLabels:
- topology.kubernetes.io/zone
reserved:
  cpu: 250m
  ephemeral-storage: 5723Mi
  memory: 493Mi
taints:
- role=edge:NoSchedule

`, pasted)
		keys, err := yaml.YAMLToJSON([]byte(pasted))
		require.NoError(t, err)
		w.configure(string(keys[1:len(keys)-1]) + ",")
		result = w.try()
		assert.Equal(t, try.Passed, result.Outcome)
		assert.Empty(t, result.Comparison.Differences)
	})
}

func TestAMissingCSIDriverFailsOnlyWhereOtherNodesHaveIt(t *testing.T) {
	t.Parallel()
	for othersHaveIt, want := range map[bool]try.Outcome{true: try.Differs, false: try.Passed} {
		simulate(t, func(t *testing.T, w *world) {
			w.register(func(node *corev1.Node) { delete(node.Labels, config.CSILocationLabel) })
			w.setDrivers()
			if othersHaveIt {
				w.cluster.UpdateNode("control-plane", func(n *corev1.Node) {
					n.Labels[config.CSILocationLabel] = "fsn1"
				})
			}
			result := w.try()
			assert.Equal(t, want, result.Outcome)
			assert.Contains(t, w.out.String(), "CSI driver csi.hetzner.cloud")
			assert.Equal(t, []string{config.CSILocationLabel}, result.Comparison.Settings.OmitLabels)
		})
	}
}

func TestALabelThatComesSoonAfterReadyCounts(t *testing.T) {
	t.Parallel()
	simulate(t, func(t *testing.T, w *world) {
		w.configure(`"labels": {"gpu": "found"},`)
		time.AfterFunc(2*time.Minute, func() {
			w.cluster.UpdateNode(w.cloud.Servers()[0].Name, func(n *corev1.Node) { n.Labels["gpu"] = "found" })
		})
		assert.Equal(t, try.Passed, w.try().Outcome)
	})
}

func TestTheCSIDriverOfAClustersFirstWorkerIsWaitedFor(t *testing.T) {
	t.Parallel()
	simulate(t, func(t *testing.T, w *world) {
		w.register(func(node *corev1.Node) { delete(node.Labels, config.CSILocationLabel) })
		time.AfterFunc(2*time.Minute, func() {
			w.cluster.UpdateNode(w.cloud.Servers()[0].Name, func(n *corev1.Node) {
				n.Labels[config.CSILocationLabel] = "fsn1"
			})
		})
		assert.Empty(t, w.try().Comparison.Settings.OmitLabels)
	})
}

func TestTaintsThatTheAutoscalerIsToldOfAreNoDifference(t *testing.T) {
	t.Parallel()
	simulate(t, func(t *testing.T, w *world) {
		w.register(func(node *corev1.Node) {
			node.Spec.Taints = []corev1.Taint{{Key: "warming", Effect: corev1.TaintEffectNoSchedule}}
		})
		w.opts.Transient = contract.TransientTaints{Status: []string{"warming"}}
		assert.Equal(t, try.Passed, w.try().Outcome)

		w.opts.Transient = contract.TransientTaints{Startup: []string{"warming"}}
		assert.Contains(t, w.try().LikelyCauses, "Nothing has lifted its startup taint warming.")
	})
}

func TestANodeWithAnotherProviderIDIsFoundByItsNameOrAddress(t *testing.T) {
	t.Parallel()
	for _, rename := range []bool{false, true} {
		simulate(t, func(t *testing.T, w *world) {
			w.register(func(node *corev1.Node) {
				node.Spec.ProviderID = "k3s://" + node.Name
				if rename {
					node.Name, node.Status.Addresses = "golden-image", []corev1.NodeAddress{{Address: "10.0.0.2"}}
				}
			})
			w.cluster.UpdateNode("control-plane", func(n *corev1.Node) {
				n.Spec.ProviderID, n.Status.Addresses = "", []corev1.NodeAddress{{Address: "10.0.0.2"}}
			})
			result := w.try()
			assert.Equal(t, []string{"provider id"}, failing(result))
			w.requireNothingLeft(result)
			assert.False(t, w.cluster.Snapshot().Nodes[0].Spec.Unschedulable, "an older Node is never the server's")
		})
	}
}

func TestAServerThatDoesNotJoinSaysHowFarItGotAndWhy(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		spoil           func(*world)
		got, firstCause string
	}{
		{func(w *world) { w.cloud.SetBootTime(5 * time.Minute) }, "created", "raise --timeout"},
		{func(w *world) { w.setHealth(kube.Silent) }, "running", "join token"},
		{func(w *world) { w.setHealth(kube.Silent); w.configure(`"publicIPv4": false,`) }, "running", "no public IPv4"},
		{
			func(w *world) { w.register(func(n *corev1.Node) { n.Spec.ProviderID = "" }) },
			"Node registered", "--cloud-provider=external",
		},
		{func(w *world) { w.setHealth(kube.NotReady) }, "provider id set", "Ready=False"},
	} {
		simulate(t, func(t *testing.T, w *world) {
			c.spoil(w)
			w.opts.Timeout = 3 * time.Minute
			result := w.try()
			require.Equal(t, try.NotJoined, result.Outcome)
			assert.Contains(t, w.out.String(), "It got as far as: "+c.got+".")
			assert.Contains(t, result.LikelyCauses[0], c.firstCause)
			assert.Regexp(t, "again with --keep.*\n  ssh root@[0-9]", w.out.String())
			w.requireNothingLeft(result)
		})
	}
}

func TestKeepLeavesTheServerCordonedAndSaysHowToDeleteIt(t *testing.T) {
	t.Parallel()
	simulate(t, func(t *testing.T, w *world) {
		w.env[config.EnvClusterName], w.opts.Keep = "prod", true
		w.configure(`"maxNodeProvisionTime": "4m",`)
		w.setHealth(kube.NotReady)
		start, result := time.Now(), w.try()
		assert.InDelta(t, 240, time.Since(start).Seconds(), 5, "as long as the autoscaler would wait")
		assert.True(t, result.Kept)
		assert.Len(t, w.cloud.Servers(), 1)
		assert.True(t, w.cluster.Snapshot().Nodes[1].Spec.Unschedulable)
		assert.Contains(t, w.out.String(), "hetzner-autoscaler cleanup --cluster=prod --pool=web --trials --yes")
	})
}

func TestAKeptServerThatMayJoinLaterIsToBeDrainedFirst(t *testing.T) {
	t.Parallel()
	for _, blind := range []func(*world){
		func(w *world) { w.setHealth(kube.Silent) },
		func(w *world) { w.opts.Cluster = nil },
	} {
		simulate(t, func(t *testing.T, w *world) {
			blind(w)
			w.opts.Keep, w.opts.Timeout = true, time.Minute
			result := w.try()
			assert.Regexp(t, "kubectl drain "+result.Server.Name+" .*\n  hetzner-autoscaler cleanup", w.out.String())
		})
	}
}

func TestAnInterruptDoesNotClaimToRemoveAKeptServer(t *testing.T) {
	t.Parallel()
	simulate(t, func(t *testing.T, w *world) {
		w.opts.Keep = true
		assert.True(t, w.interruptedAfter(10*time.Second).Kept)
		assert.NotContains(t, w.out.String(), "Cleaning up")
	})
}
