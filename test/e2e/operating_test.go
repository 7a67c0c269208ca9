//go:build e2e

package e2e

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// recipe returns the first block under a heading of the page for operating.
func recipe(t *testing.T, heading string) string {
	page, err := os.ReadFile(repository + "/docs/operating.md")
	require.NoError(t, err)
	block := regexp.MustCompile("(?s)\n## " + heading + "\n.*?```\\w+\n(.*?)```").FindSubmatch(page)
	require.NotNil(t, block, "the page has no block under %q", heading)
	return string(block[1])
}

func TestAPodTakesAPlaceholdersRoomAndThePlaceholderGetsANewServer(t *testing.T) {
	through(t, func(t *testing.T, c *cluster) {
		c.administer("kubectl", "apply", "--namespace=default", "-f",
			c.writeFile("placeholder.yaml", []byte(recipe(t, "Keep spare capacity"))))
		deployment, err := c.kube.AppsV1().Deployments(metav1.NamespaceDefault).Get(t.Context(),
			"placeholder", metav1.GetOptions{})
		require.NoError(t, err)
		placeholder := &corev1.Pod{ObjectMeta: deployment.Spec.Template.ObjectMeta, Spec: deployment.Spec.Template.Spec}
		placeholder.GenerateName = "placeholder-"
		pods := c.kube.CoreV1().Pods(metav1.NamespaceDefault)
		c.repeat("the stand-in for the Deployment's controllers", func(ctx context.Context) error {
			list, err := pods.List(ctx, metav1.ListOptions{
				LabelSelector: metav1.FormatLabelSelector(deployment.Spec.Selector),
			})
			if err == nil && len(list.Items) < int(*deployment.Spec.Replicas) {
				_, err = pods.Create(ctx, placeholder, metav1.CreateOptions{})
			}
			return err
		})
		c.deploy(setup{pools: []pool{{nodes: "0:5:cx23:fsn1:workers"}}})
		c.awaitBound(2)
		spare := slices.Collect(maps.Values(c.bindings()))

		pod := c.addPods(1, needing(corev1.ResourceCPU, "1500m"))[0]
		c.awaitBound(3)
		assert.Contains(t, spare, c.bindings()[pod])
		assert.Len(t, c.bought(), 3)
	}, overGRPC)
}

func TestPoolsInThreeLocationsGrowEquallyWithTheFlagsForBalancing(t *testing.T) {
	through(t, func(t *testing.T, c *cluster) {
		s := setup{flags: strings.Fields(recipe(t, "Spread over locations"))}
		var want []string
		for _, location := range []string{"fsn1", "nbg1", "hel1"} {
			s.pools = append(s.pools, pool{nodes: "1:9:cx23:" + location + ":" + location})
			want = append(want, times(3, location+" cx23 "+location)...)
		}
		c.addPods(len(want))
		c.deploy(s)
		c.awaitBound(len(want))
		assert.ElementsMatch(t, want, c.bought())
	}, overGRPC)
}

func TestADrainedPoolWithAMaxOfZeroLeavesNoServer(t *testing.T) {
	through(t, func(t *testing.T, c *cluster) {
		c.addJoinedServer(member("old", "last"))
		c.addReplicas(1)
		c.deploy(setup{pools: []pool{{nodes: "0:0:cx23:fsn1:old"}, {nodes: "0:3:cx23:fsn1:workers"}}})
		drain := strings.Fields(strings.Replace(recipe(t, "Remove a pool"), "NAME", "last", 1))
		c.administer(drain[0], drain[1:]...)
		c.await("the drained server to go", func() bool { return len(c.cloud.Deleted()) > 0 })
		c.awaitBound(1)
		assert.Equal(t, []string{"last"}, names(c.cloud.Deleted()))
		assert.ElementsMatch(t, []string{"old cx23 fsn1", "workers cx23 fsn1"}, c.bought())
	}, overGRPC)
}

func TestRotatingTheAPITokenKeepsTheSecretsOtherKeys(t *testing.T) {
	through(t, func(t *testing.T, c *cluster) {
		c.administer("kubectl", "create", "secret", "generic", "hcloud",
			"--from-literal=token=old", "--from-literal=network=k8s")
		shell := c.tool("bash", "-ec", recipe(t, "Rotate the API token"))
		shell.Dir = filepath.Dir(c.writeFile("token", []byte("new\n")))
		shell.Env = append(shell.Env, "KUBECONFIG="+c.adminConfig)
		output, err := shell.CombinedOutput()
		require.NoError(t, err, "%s", output)
		assert.Equal(t, map[string][]byte{"token": []byte("new"), "network": []byte("k8s")}, c.secretData("hcloud"))
	}, overGRPC)
}
