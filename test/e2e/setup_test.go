//go:build e2e

package e2e

import (
	"cmp"
	"encoding/json"
	"os"
	"strings"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// setup is how a scenario departs from the examples.
type setup struct {
	// pools, if any, replace the examples' --nodes flags and cluster config.
	pools          []pool
	image          string
	maxMonthlyCost float64
	// env is for the provider, and flags are for the autoscaler.
	env, flags []string
	// endpoint, if set, stands in front of the simulator.
	endpoint string
	// hostname, if set, is the autoscaler's, which is its name in a leader election.
	hostname string
	// prefer is a regular expression of the groups that the expander picks first.
	prefer   string
	expander expanderState
	// binary, if set, is the sidecar's, in place of today's.
	binary string
	// noView has the sidecar do without its view of the cluster.
	noView bool
	// intercept, if set, stands between the autoscaler and the gRPC server.
	intercept func(server string) (proxy string)
}

// expanderState is what becomes of the sidecar's expander. Compiled in, it is always on.
type expanderState int

const (
	expanderAsDeployed expanderState = iota
	expanderOff
	expanderUnreachable
)

// pool is an entry in nodeConfigs. It has either a --nodes flag, or a name and the keys that define a pool.
type pool struct {
	nodes, name string

	ServerType           string         `json:"serverType,omitempty"`
	Location             string         `json:"location,omitempty"`
	Max                  int            `json:"max,omitempty"`
	PrimaryIPs           string         `json:"primaryIPs,omitempty"`
	Taints               []corev1.Taint `json:"taints,omitempty"`
	SubnetIPRange        string         `json:"subnetIPRange,omitempty"`
	Fallbacks            []fallback     `json:"fallbacks,omitempty"`
	Replace              replace        `json:"replace,omitzero"`
	ScaleDown            scaleDown      `json:"scaleDown,omitzero"`
	MaxNodeProvisionTime string         `json:"maxNodeProvisionTime,omitempty"`
	// Labels only describe the Node. Its real ones come from CloudInit.
	Labels map[string]string `json:"labels,omitempty"`
	// CloudInit joins the cluster by default.
	CloudInit string `json:"cloudInit"`
}

type fallback struct {
	ServerType string `json:"serverType,omitempty"`
	Location   string `json:"location,omitempty"`
}

type replace struct {
	When          []string `json:"when"`
	UnhealthyTime string   `json:"unhealthyTime,omitempty"`
}

type scaleDown struct {
	UnneededTime string `json:"unneededTime,omitempty"`
	KeepPaidHour bool   `json:"keepPaidHour,omitempty"`
	Compact      bool   `json:"compact,omitempty"`
}

func (s setup) clusterConfig() ([]byte, error) {
	if len(s.pools) == 0 {
		return os.ReadFile(repository + "/examples/cluster-config.json")
	}
	entries := map[string]pool{}
	for _, p := range s.pools {
		name := cmp.Or(p.name, p.nodes[strings.LastIndex(p.nodes, ":")+1:])
		p.CloudInit = cmp.Or(p.CloudInit, cloudInit(poolLabel+"="+name, p.Taints...))
		entries[name] = p
	}
	image := cmp.Or(s.image, "ubuntu-24.04")
	return json.Marshal(struct {
		Images         map[string]string `json:"imagesForArch"`
		NodeConfigs    map[string]pool   `json:"nodeConfigs"`
		MaxMonthlyCost float64           `json:"maxMonthlyCost,omitempty"`
	}{map[string]string{"amd64": image, "arm64": image}, entries, s.maxMonthlyCost})
}

// deploy installs the example of the cluster's way, and runs it.
func (c *cluster) deploy(s setup) *autoscaler { return c.runPod(c.install(s), s) }

// install applies the example as its heading says to, and returns its Pod.
func (c *cluster) install(s setup) corev1.PodTemplateSpec {
	config, err := s.clusterConfig()
	require.NoError(c.t, err)
	c.addSecret("hcloud", "token", "simulated")
	c.addSecret("cluster-autoscaler-config", "cluster-config.json", string(config))
	c.administer("kubectl", "apply", "-f", repository+"/examples/rbac.yaml", "-f", c.way.manifest)
	if s.prefer != "" {
		c.administer("kubectl", "create", "configmap",
			"cluster-autoscaler-priority-expander", "--from-literal=priorities={2: ['"+s.prefer+"'], 1: ['.*']}")
	}
	return c.admittedPod()
}

func (c *cluster) addSecret(name, key, value string) {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, StringData: map[string]string{key: value}}
	_, err := c.kube.CoreV1().Secrets(metav1.NamespaceSystem).Create(c.t.Context(), secret, metav1.CreateOptions{})
	require.NoError(c.t, err)
}
