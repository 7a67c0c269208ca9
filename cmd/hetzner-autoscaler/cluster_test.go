package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

const ownUID, otherUID = "0d6f1c2a-03b4-4d57-8a60-b1d2c3e4f5a6", "9e6f1c2a-03b4-4d57-8a60-b1d2c3e4f5a6"

// listing serves a cluster that can only be listed.
func listing(t *testing.T, uid types.UID, nodes []corev1.Node, pods ...corev1.Pod) (kubeconfig string) {
	lists := map[string]any{
		"/api/v1/namespaces": corev1.NamespaceList{
			Items: []corev1.Namespace{{ObjectMeta: metav1.ObjectMeta{Name: "kube-system", UID: uid}}},
		},
		"/api/v1/nodes": corev1.NodeList{Items: nodes},
		"/api/v1/pods":  corev1.PodList{Items: pods},
	}
	return kubeconfigFor(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		list, found := lists[r.URL.Path]
		if !found {
			list = struct{}{}
		}
		_ = json.NewEncoder(w).Encode(list) // The client notices a failure.
	}))
}

// clusterOfThree has servers of an old type in the pool ci: with a pod that has an emptyDir, with a dead Node,
// and of another cluster. Its autoscaler has the given flag.
func clusterOfThree(t *testing.T, flag string) (e env, kubeconfig string) {
	cloud, e := readOnlyProject(t)
	e["HCLOUD_CLUSTER_CONFIG_FILE"] = writeFile(t,
		`{"imagesForArch": {"amd64": "ubuntu-24.04"}, "nodeConfigs": {"ci": {"replace": {"when": ["serverType"]}}}}`)
	add := func(name, cluster string, ready corev1.ConditionStatus) corev1.Node {
		id := cloud.AddServer(simulator.Server{
			Name: name, Type: "cx23", Labels: map[string]string{"hcloud/node-group": "ci", "hcloud/cluster": cluster},
		})
		since := metav1.NewTime(time.Now().Add(-time.Hour))
		return corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: since},
			Spec:       corev1.NodeSpec{ProviderID: fmt.Sprint("hcloud://", id)},
			Status: corev1.NodeStatus{
				Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready, LastTransitionTime: since}},
			},
		}
	}
	nodes := []corev1.Node{
		add("ci-busy", "", corev1.ConditionTrue), add("ci-dead", "uid-"+ownUID, corev1.ConditionFalse),
	}
	add("ci-theirs", "uid-"+otherUID, corev1.ConditionTrue)

	cache := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "cache"}}
	cache.OwnerReferences = []metav1.OwnerReference{{Kind: "ReplicaSet", Name: "cache", Controller: new(true)}}
	cache.Spec.NodeName = "ci-busy"
	cache.Spec.Volumes = []corev1.Volume{{Name: "tmp"}}
	cache.Spec.Volumes[0].EmptyDir = &corev1.EmptyDirVolumeSource{}
	autoscaler := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "ops", Name: "autoscaler"}}
	autoscaler.Spec.Containers = []corev1.Container{{Args: []string{"--cloud-provider=hetzner", flag}}}
	autoscaler.Status.Phase = corev1.PodRunning
	return e, listing(t, ownUID, nodes, cache, autoscaler)
}

const ciPool = "--nodes=0:5:cx33:fsn1:ci"

func TestPlanSeesTheNodesAndTheAutoscalersFlags(t *testing.T) {
	t.Parallel()
	const drains, keeps = "--skip-nodes-with-local-storage=false", "--skip-nodes-with-local-storage=true"
	for _, c := range []struct{ autoscalers, own, want string }{
		{"-v=4", "-o=text", "stay as they are .*ci-busy.*shop/cache"},
		{drains, "-o=text", "replace .*ci-busy"},
		{drains, keeps, "stay as they are .*ci-busy.*shop/cache"},
	} {
		e, kubeconfig := clusterOfThree(t, c.autoscalers)
		e["KUBECONFIG"] = kubeconfig
		out, err := run(t, e, "plan", ciPool, c.own)
		require.ErrorIs(t, err, errChanges, out)
		require.Contains(t, out, "Pool ci: 2 servers")
		require.Regexp(t, c.want, out)
		require.Regexp(t, "left out .*ci-theirs", out)
	}
}

func TestStatusFromTheAPISeesTheNodes(t *testing.T) {
	t.Parallel()
	e, kubeconfig := clusterOfThree(t, "-v=4")
	out, err := run(t, e, "status", ciPool, "--kubeconfig="+kubeconfig)
	require.NoError(t, err)
	require.Contains(t, out, "Pool ci has 1 server NotReady: ci-dead")
	require.Contains(t, out, "Pool ci: 2 servers")
	require.Contains(t, out, "Cluster: uid-"+ownUID)
}

func TestOnlyAClusterThatWasAskedForMustAnswerOrIsTrusted(t *testing.T) {
	t.Parallel()
	cloud, e := readOnlyProject(t)
	cloud.AddServer(simulator.Server{Name: "edge-1", Labels: map[string]string{"hcloud/node-group": "edge"}})
	away, another := kubeconfigFor(t, http.NotFoundHandler()), listing(t, otherUID, nil)
	for kubeconfig, notice := range map[string]string{
		away: "the Nodes are not known: context c", another: "none of the pools' servers is a Node there",
	} {
		e["KUBECONFIG"] = kubeconfig
		out, _ := run(t, e, withPools("plan")...)
		require.Contains(t, out, "Pool edge: 1 server")
		require.Contains(t, out, notice)
	}

	_, err := run(t, e, withPools("plan", "--kubeconfig="+away)...)
	require.ErrorContains(t, err, "context c: read the UID of kube-system")
	_, err = run(t, e, "status", "--kubeconfig="+another)
	require.ErrorContains(t, err, "context c: found no Pod with the provider")
	out, _ := run(t, e, withPools("plan", "--kubeconfig="+another)...)
	require.Contains(t, out, "Pool edge: 0 servers")
}
