package compat_test

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hetzner "github.com/hetznerautoscaler/hetzner-autoscaler"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

// What ccb60db wrote on servers, spelt out so that no constant of today's can hide a change.
const (
	hashLabel     = "hcloud/user-data-hash"
	replacesLabel = "hcloud/replaces"
	failedLabel   = "hcloud/replacement-failed"

	// presentHash is that of the pool's user data, "abc".
	presentHash, olderHash = "v1-ba7816bf8f01", "v1-000000000000"
	presentBuild           = "9001-" + presentHash
)

// upgrade is a project with a release's servers, whose pool replaces those with older user data.
type upgrade struct {
	*testing.T
	cloud    *simulator.Cloud
	provider *hetzner.CloudProvider
}

func onUpgrade(t *testing.T, test func(u *upgrade)) {
	synctest.Test(t, func(t *testing.T) { test(&upgrade{T: t, cloud: newProject()}) })
}

func (u *upgrade) addServer(name string, labels map[string]string) int64 {
	all := map[string]string{"hcloud/node-group": "web"}
	maps.Copy(all, labels)
	return u.cloud.AddServer(simulator.Server{Name: name, Image: simulator.SnapshotX86, Labels: all, IPv4: true, IPv6: true})
}

// run starts the provider, and shows it a Ready Node for each running server in each loop. It removes nothing.
func (u *upgrade) run(d time.Duration) {
	u.provider = start(u.T, hetzner.Options{Transport: u.cloud, Getenv: lookUp(map[string]string{
		"HCLOUD_ENDPOINT": inMemory, "HCLOUD_TOKEN": "token", "HCLOUD_STRICT": "true",
		"HCLOUD_CLUSTER_CONFIG": encode(`{"imagesForArch": {"amd64": 9001}, "nodeConfigs": {"web": {
			"serverType": "cx23", "location": "fsn1", "max": 5, "cloudInit": "abc", "replace": {"when": ["cloudInit"]}}}}`),
	})})
	for range d / scanInterval {
		require.NoError(u, u.provider.Refresh())
		for _, s := range u.cloud.Servers() {
			if s.Status == simulator.Running {
				u.provider.NodeGroupForNode(readyNode(s.ID, s.Name))
			}
		}
		time.Sleep(scanInterval)
	}
}

func readyNode(id int64, name string) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       corev1.NodeSpec{ProviderID: fmt.Sprint("hcloud://", id)},
		Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
	}
}

// groups returns each server's node group, by the server's name.
func (u *upgrade) groups() map[string]string {
	groups := map[string]string{}
	for _, s := range u.cloud.Servers() {
		group := u.provider.NodeGroupForNode(readyNode(s.ID, s.Name))
		require.NotNil(u, group, s.Name)
		groups[s.Name] = group.ID()
	}
	return groups
}

// replacementName is the one that keeps a replica of each version from both replacing a server.
func replacementName(old int64) string {
	sum := sha256.Sum256(fmt.Append(nil, old))
	return fmt.Sprintf("web-%x", sum[:8])
}

func TestAnUpgradeReplacesNoServerWhoseUserDataIsCurrentOrUnknown(t *testing.T) {
	onUpgrade(t, func(u *upgrade) {
		u.addServer("web-current", map[string]string{hashLabel: presentHash})
		u.addServer("web-unlabelled", nil)
		before := u.cloud.Servers()
		u.run(2 * time.Hour)
		require.Equal(u, before, u.cloud.Servers())
		require.Equal(u, map[string]string{"web-current": "web", "web-unlabelled": "web"}, u.groups())
	})
}

func TestAReplacementHasTheReleasedNameAndLabels(t *testing.T) {
	onUpgrade(t, func(u *upgrade) {
		old := u.addServer("web-old", map[string]string{hashLabel: olderHash})
		u.run(25 * time.Minute)
		require.Equal(u, map[string]string{"web-old": "web@retiring", replacementName(old): "web"}, u.groups())
		require.Subset(u, u.cloud.Servers()[1].Labels, map[string]string{hashLabel: presentHash, replacesLabel: fmt.Sprint(old)})
	})
}

func TestAReplacementThatAReleaseBeganIsCarriedOn(t *testing.T) {
	onUpgrade(t, func(u *upgrade) {
		old := u.addServer("web-old", map[string]string{hashLabel: olderHash})
		u.addServer(replacementName(old), map[string]string{hashLabel: presentHash, replacesLabel: fmt.Sprint(old)})
		u.run(25 * time.Minute)
		require.Equal(u, map[string]string{"web-old": "web@retiring", replacementName(old): "web"}, u.groups())
	})
}

func TestABuildThatAReleaseSawFailIsNotBoughtAgain(t *testing.T) {
	for failedBuild, servers := range map[string]int{presentBuild: 1, "9001-v1-111111111111": 2} {
		onUpgrade(t, func(u *upgrade) {
			u.addServer("web-old", map[string]string{hashLabel: olderHash, failedLabel: failedBuild})
			u.run(25 * time.Minute)
			require.Len(u, u.cloud.Servers(), servers, "after a failure of %s", failedBuild)
		})
	}
}
