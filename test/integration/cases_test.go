package integration_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

// configCase is a file of testdata/cases: a configuration as an installer or a person writes it.
type configCase struct {
	Env               map[string]string
	ClusterConfigText string
	Nodes             []string
	Expect            struct {
		Starts       bool
		MessageNames []string
		// Image is the id that a new server of the pool web gets.
		Image int64
	}
}

// caseRun is a case, started.
type caseRun struct {
	*rig
	configCase
	// messages are the warnings and errors of start-up.
	messages string
}

// server grows a pool by one, and requires what holds in every case.
func (c caseRun) server(pool string) simulator.Server {
	c.t.Helper()
	c.grow(pool, 1)
	var written struct {
		NodeConfigs map[string]struct{ CloudInit string }
	}
	userData, err := base64.StdEncoding.DecodeString(c.Env["HCLOUD_CLOUD_INIT"])
	require.NoError(c.t, err)
	if c.ClusterConfigText != "" {
		require.NoError(c.t, json.Unmarshal([]byte(c.ClusterConfigText), &written))
		userData = []byte(written.NodeConfigs[pool].CloudInit)
	}
	members := c.members(pool)
	s := members[len(members)-1]
	require.Equal(c.t, string(userData), s.UserData, "user data is sent byte for byte")
	require.Equal(c.t, simulator.Running, s.Status)
	return s
}

func (c caseRun) template(pool string) *corev1.Node {
	return c.group(pool).TemplateNodeInfo().Node
}

func describe(s simulator.Server) string {
	return fmt.Sprintf("%s in %s, image %d, keys %v, network %d, firewalls %v, IPv4 %t, IPv6 %t",
		s.Type, s.Location, s.Image, s.SSHKeys, s.Network, s.Firewalls, s.IPv4, s.IPv6)
}

// caseNotes checks what each case's notes promise.
var caseNotes = map[string]func(*testing.T, caseRun){
	"arm-pool-without-arm-image": func(t *testing.T, c caseRun) {
		c.server("steady")
		err := c.group("thrifty").IncreaseSize(1)
		require.ErrorContains(t, err, "thrifty")
		require.ErrorContains(t, err, "arm64")
		c.scan(time.Minute)
		require.Equal(t, 1, c.cloud.Requests(routeCreate))
	},
	"awkward-pool-names": func(t *testing.T, c caseRun) {
		const long = "capercaillie-production-europe-memory-heavy-workers"
		require.Regexp(t, "^"+long+"-[0-9a-f]{11}$", c.server(long).Name)
		first, second := c.server("ci_runners"), c.server("ci_runners")
		require.Regexp(t, "^ci-runners-[0-9a-f]+$", first.Name)
		require.NotEqual(t, first.Name, second.Name)
	},
	"cloud-init-variable-dropped": func(t *testing.T, c caseRun) {
		require.Contains(t, c.messages, "has no user data")
		require.Empty(t, c.server("web").UserData)
	},
	"ids-as-strings-packed-userdata": func(t *testing.T, c caseRun) {
		require.Equal(t, "cx33 in nbg1, image 9001, keys [301], network 201, firewalls [101], IPv4 true, IPv6 true",
			describe(c.server("heron-burst")))
		require.Equal(t, "batch", c.template("heron-batch").Labels["node.kubernetes.io/role"])
		require.Equal(t, []corev1.Taint{
			{Key: "node.kubernetes.io/role", Value: "batch", Effect: "NoExecute"},
		}, c.template("heron-batch").Spec.Taints)
		require.ErrorContains(t, c.group("heron-batch").IncreaseSize(1), "its max is 0")

		c.cloud.SetBootTime(time.Hour)
		c.order("heron-burst", 1)
		c.scan(16 * time.Minute)
		require.Contains(t, c.takeFailures("heron-burst", 1, "timeout").ErrorMessage, "after 15m")
	},
	"image-id-as-float": func(t *testing.T, c caseRun) {
		require.Equal(t, c.Expect.Image, c.server("web").Image)
	},
	"label-number-and-boolean": func(t *testing.T, c caseRun) {
		require.Subset(t, c.template("web").Labels, map[string]string{"tier": "1", "spot": "true"})
	},
	"labels-as-list": func(t *testing.T, c caseRun) {
		require.Contains(t, c.messages, "must be an object of strings")
		require.NotContains(t, c.messages, "join-secret-marker")
	},
	"misspelt-key": func(t *testing.T, c caseRun) {
		require.Contains(t, c.messages, `did you mean "taints"?`)
		require.Contains(t, c.messages, "warning: _comment")
	},
	"per-pool-images-and-server-labels": func(t *testing.T, c caseRun) {
		s := c.server("nodes-fsn1")
		require.Equal(t,
			fmt.Sprintf("cx23 in fsn1, image %d, keys [], network 201, firewalls [], IPv4 true, IPv6 false",
				debianX86), describe(s))
		require.Len(t, s.Labels, 8)
		require.Subset(t, s.Labels, map[string]string{"node-label.kops.k8s.io.node-role.kubernetes.io/node": ""})
		require.Zero(t, c.cloud.Requests("PUT /servers/{id}"), "the labels are in the create request")
		require.Subset(t, c.template("nodes-fsn1").Labels, map[string]string{"node-role.kubernetes.io/node": ""})
		require.Equal(t, []corev1.Taint{
			{Key: "warming-up", Effect: "PreferNoSchedule"},
		}, c.template("nodes-fsn1").Spec.Taints)

		c.cloud.AddServer(simulator.Server{Name: "made-by-kops", Labels: memberOf("nodes-fsn1")})
		c.scan(2 * time.Minute)
		require.Equal(t, 2, c.size("nodes-fsn1"))
	},
	"reserved-memory-below-a-byte": func(t *testing.T, c caseRun) {
		require.Contains(t, c.messages, "did you mean 512Mi?")
	},
	"taint-as-string": func(t *testing.T, c caseRun) {
		require.Equal(t, []corev1.Taint{
			{Key: "role", Value: "edge", Effect: "NoSchedule"},
		}, c.template("web").Spec.Taints)
	},
	"taint-effect-inside-value": func(t *testing.T, c caseRun) {
		require.Contains(t, c.messages, `\"value\": \"edge\", \"effect\": \"NoSchedule\"`)
	},
	"talos-selector-private-subnets": func(t *testing.T, c caseRun) {
		general, arm := c.server("lynx-general"), c.server("lynx-arm")
		require.Equal(t, "cpx42 in fsn1, image 9001, keys [301], network 201, firewalls [101], IPv4 false, IPv6 false",
			describe(general))
		require.Equal(t, "cax11 in nbg1, image 9002, keys [301], network 201, firewalls [101], IPv4 false, IPv6 false",
			describe(arm))
		require.True(t, subnet("10.0.0.0/24").Contains(general.PrivateIP))
		require.True(t, subnet("10.0.1.0/24").Contains(arm.PrivateIP))
		require.True(t, general.AttachedAtBoot && arm.AttachedAtBoot)
		require.Regexp(t, "^lynx-general-[0-9a-f]+ lynx-arm-[0-9a-f]+$", general.Name+" "+arm.Name)
	},
	"uppercase-with-absent-network-and-firewall": func(t *testing.T, c caseRun) {
		require.Equal(t, 2, strings.Count(c.messages, "correct or unset it"))
	},
	"uppercase": func(t *testing.T, c caseRun) {
		require.Equal(t, fmt.Sprintf("cpx32 in hel1, image %d, keys [301], network 0, "+
			"firewalls [], IPv4 true, IPv6 false", ubuntuX86), describe(c.server("marten-Web")))
		require.Subset(t, c.template("marten-Web").Labels, map[string]string{
			corev1.LabelInstanceTypeStable: "cpx32", corev1.LabelTopologyRegion: "hel1", poolLabel: "marten-Web",
		})
		require.Equal(t, []corev1.Taint{{Key: "tier", Effect: "NoSchedule"}}, c.template("marten-Web").Spec.Taints)
	},
}

func TestRealConfigurationsYieldTheRightServers(t *testing.T) {
	paths, err := filepath.Glob("testdata/cases/*.json")
	require.NoError(t, err)
	require.Len(t, paths, len(caseNotes))
	for _, path := range paths {
		name := strings.TrimSuffix(filepath.Base(path), ".json")
		var tc configCase
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(text, &tc))

		for variable, value := range map[string]string{
			"HCLOUD_CLUSTER_CONFIG":      base64.StdEncoding.EncodeToString([]byte(tc.ClusterConfigText)),
			"HCLOUD_CLUSTER_CONFIG_FILE": newMount(t, tc.ClusterConfigText).path,
		} {
			simulateCase(t, name+"/"+variable, func(t *testing.T, r *rig) {
				delete(r.env, "HCLOUD_CLUSTER_CONFIG")
				maps.Copy(r.env, tc.Env)
				if tc.ClusterConfigText != "" {
					r.env[variable] = value
				}
				if tc.Expect.Image != 0 {
					r.cloud.AddSnapshot(tc.Expect.Image, "x86", nil)
				}
				r.logAt(0)

				err := r.build(tc.Nodes...)
				require.Equal(t, tc.Expect.Starts, err == nil, err)
				messages := r.logs.String() + fmt.Sprint(err)
				for _, word := range tc.Expect.MessageNames {
					require.Contains(t, messages, word)
				}
				if len(tc.Expect.MessageNames) == 0 {
					require.Equal(t, 1, r.logs.count("\n")-r.logs.count(
						"--enforce-node-group-min-size")-r.logs.count("and no firewall"),
						"only the line that says it is ready, and the notices of a min and of a public address")
				}
				caseNotes[name](t, caseRun{r, tc, messages})
			})
		}
	}
}
