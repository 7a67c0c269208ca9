//go:build e2e

package e2e

import (
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
)

const deletionCost, costMark = corev1.PodDeletionCost, "hcloud/deletion-cost"

func TestShrinkingDeploymentEmptiesTheListedNode(t *testing.T) {
	bothWays(t, func(t *testing.T, c *cluster) {
		const podsPerNode = 4
		c.start("kube-controller-manager", command{binary: "kube-controller-manager", args: []string{
			"--kubeconfig=" + c.adminConfig, "--controllers=deployment,replicaset",
			"--leader-elect=false", "--secure-port=0",
		}})
		c.addDeployment("shop", 3*podsPerNode, sharingNodes, needing(corev1.ResourceCPU, "450m"))
		c.administer("kubectl", "apply", "--validate=strict", "-f", repository+"/examples/compact.yaml")
		c.deploy(setup{pools: []pool{{nodes: "0:3:cx23:fsn1:workers", ScaleDown: scaleDown{Compact: true}}}})
		c.awaitBound(3 * podsPerNode)

		var listed string
		c.awaitAfter(time.Minute, "the pods of one Node to be marked", func() bool {
			marked := map[string]int{}
			for _, pod := range c.pods() {
				if pod.Annotations[deletionCost] != "" {
					listed = pod.Spec.NodeName
					marked[listed]++
				}
			}
			return len(marked) == 1 && marked[listed] == podsPerNode
		})
		others := c.bindings()
		maps.DeleteFunc(others, func(_, node string) bool { return node == listed })

		fewer := fmt.Sprint("--replicas=", 2*podsPerNode)
		c.administer("kubectl", "scale", "deployment/shop", "--namespace=default", fewer)
		c.awaitServers(2)
		assert.Equal(t, []string{listed}, names(c.cloud.Deleted()))
		assert.Equal(t, others, c.bindings(), "no pod of another Node was touched")
	})
}

func (c *cluster) addDeployment(name string, replicas int32, options ...podOption) {
	pod := newPod(options...)
	pod.Labels = map[string]string{"app": name}
	_, err := c.kube.AppsV1().Deployments(metav1.NamespaceDefault).Create(c.t.Context(), &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: appsv1.DeploymentSpec{
			Replicas: &replicas, Selector: &metav1.LabelSelector{MatchLabels: pod.Labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec},
		},
	}, metav1.CreateOptions{})
	require.NoError(c.t, err)
}

func TestChartLetsItsAccountChangeNothingButItsMarks(t *testing.T) {
	through(t, func(t *testing.T, c *cluster) {
		install := []string{"upgrade", "--install", "e2e", chart, "--values=" + chart + "/ci/minimal-values.yaml"}
		c.administer("helm", install...)
		config, err := clientcmd.BuildConfigFromFlags("", c.kubeconfigOf(c.deployedPod().Spec.ServiceAccountName))
		require.NoError(t, err)
		config.QPS = -1
		pods := kubernetes.NewForConfigOrDie(config).CoreV1().Pods(metav1.NamespaceDefault)
		try := func(pod, patch string) error {
			dryRun := metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}}
			_, err := pods.Patch(t.Context(), pod, types.StrategicMergePatchType, []byte(patch), dryRun)
			return err
		}
		podWith := func(annotations map[string]string) string {
			return c.createPod(func(pod *corev1.Pod) { pod.Annotations = annotations })
		}
		plain := podWith(nil)
		ours := podWith(map[string]string{deletionCost: "-9", costMark: "-9,workers", "note": "a"})
		theirs := podWith(map[string]string{deletionCost: "5", costMark: "-9,workers"})
		annotate := func(pairs string, args ...any) string {
			return `{"metadata": {"annotations": {` + fmt.Sprintf(pairs, args...) + `}}}`
		}
		mark := annotate(`%q: "-8", %q: "-8,workers"`, deletionCost, costMark)
		unmark := annotate(`%q: null, %q: null`, deletionCost, costMark)
		const newImage = `{"spec": {"containers": [{"name": "app", "image": "registry.example/other"}]}}`
		require.ErrorContains(t, try(plain, mark), `cannot patch resource "pods"`)

		c.administer("helm", append(install, "--set=pools.workers.scaleDown.compact=true")...)
		c.await("the right and its policy", func() bool {
			return try(plain, mark) == nil && try(plain, newImage) != nil
		})

		for _, allowed := range [][2]string{{ours, mark}, {ours, unmark}, {theirs, annotate(`%q: null`, costMark)}} {
			require.NoError(t, try(allowed[0], allowed[1]), allowed[1])
		}
		const owner = `{"apiVersion": "v1", "kind": "Pod", "name": "a", "uid": "b"}`
		for message, denied := range map[string][][2]string{
			"only a pod's annotations": {
				{plain, newImage},
				{plain, `{"spec": {"activeDeadlineSeconds": 1}}`},
				{plain, `{"metadata": {"labels": {"app": "other"}}}`},
				{plain, `{"metadata": {"finalizers": ["example.com/stay"]}}`},
				{plain, `{"metadata": {"ownerReferences": [` + owner + `]}}`},
				{plain, `{"metadata": {"generateName": "other-"}}`},
			},
			"no annotation but": {
				{plain, annotate(`"note": "b"`)}, {ours, annotate(`"note": "b"`)}, {ours, annotate(`"note": null`)},
			},
			"marked as its own": {
				{theirs, mark},
				{theirs, unmark},
				{theirs, annotate(`%q: "6"`, deletionCost)},
				{theirs, annotate(`%q: "5,workers"`, costMark)},
				{plain, annotate(`%q: "6"`, deletionCost)},
			},
		} {
			for _, attempt := range denied {
				require.ErrorContains(t, try(attempt[0], attempt[1]), message, attempt[1])
			}
		}
		c.administer("kubectl", "label", "pod", plain, "--namespace=default", "others=are-not-limited")

		limits := c.kube.AdmissionregistrationV1().ValidatingAdmissionPolicyBindings()
		name := "kube-system." + c.deployedPod().Spec.ServiceAccountName + ".compact"
		limit, err := limits.Get(t.Context(), name, metav1.GetOptions{})
		require.NoError(t, err)
		right, err := c.kube.RbacV1().ClusterRoleBindings().Get(t.Context(), name, metav1.GetOptions{})
		require.NoError(t, err)
		order, err := resourceversion.CompareResourceVersion(limit.ResourceVersion, right.ResourceVersion)
		require.NoError(t, err)
		require.Negative(t, order, "the right came last")

		c.administer("helm", append(install, "--reset-values")...)
		c.await("the right to go", func() bool { return apierrors.IsForbidden(try(plain, mark)) })
		_, err = limits.Get(t.Context(), name, metav1.GetOptions{})
		require.True(t, apierrors.IsNotFound(err), "its policy went too")
	}, overGRPC)
}
