package releases_test

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

// Beside each config in testdata, a .txt file has the node groups and the servers that a release made of it.
func TestReleasedConfigsYieldTheSameGroupsAndServers(t *testing.T) {
	flags := []string{"0:3:cx23:fsn1:edge", "1:10:cx33:fsn1:workers"}
	for file, nodes := range map[string][]string{
		"9bd7cf2-example.json":                 flags,
		"ccb60db-anchors.yaml":                 flags,
		"ccb60db-ci-pool.yaml":                 nil,
		"ccb60db-new-image.yaml":               nil,
		"ccb60db-production-pool.yaml":         nil,
		"f33b81d-sizes-addresses-windows.yaml": nil,
	} {
		onUpgrade(t, file, func(u *upgrade) {
			path := filepath.Join("testdata", file)
			maps.Copy(u.env, map[string]string{
				"HCLOUD_CLUSTER_CONFIG_FILE": path, "HCLOUD_CLUSTER_NAME": "prod",
				"HCLOUD_FIREWALL": "cluster", "HCLOUD_NETWORK": "k8s", "HCLOUD_SSH_KEY": "ops",
				"HCLOUD_STRICT": "true", // A new warning fails too.
			})
			u.cloud.AddPrimaryIP(simulator.PrimaryIP{Labels: map[string]string{"role": "egress"}})
			u.start(nodes...)
			u.run(time.Minute)
			today := u.describeGroups()
			for _, group := range u.autoscaler.Provider().NodeGroups() {
				if group.MaxSize() > 0 {
					require.NoError(u, group.IncreaseSize(1))
				}
			}
			u.run(2 * time.Minute)
			for _, server := range u.cloud.Servers() {
				today = append(today, describe(server)...)
			}

			released, err := os.ReadFile(strings.TrimSuffix(path, filepath.Ext(path)) + ".txt")
			require.NoError(u, err)
			require.Subset(u, today, strings.Split(strings.TrimSpace(string(released)), "\n"))
		})
	}
}

func (u *upgrade) describeGroups() (lines []string) {
	for _, group := range u.autoscaler.Provider().NodeGroups() {
		lines = append(lines, fmt.Sprintf("group %s min %d max %d", group.ID(), group.MinSize(), group.MaxSize()))
		node := group.TemplateNodeInfo().Node
		for key, value := range node.Labels {
			lines = append(lines, fmt.Sprintf("group %s label %s=%s", group.ID(), key, value))
		}
		for _, taint := range node.Spec.Taints {
			lines = append(lines, fmt.Sprintf("group %s taint %s", group.ID(), taint.ToString()))
		}
	}
	return lines
}

var randomSuffix = regexp.MustCompile(`-[0-9a-f]{16}$`)

func describe(s simulator.Server) []string {
	name := "server " + randomSuffix.ReplaceAllString(s.Name, "-<16 hex digits>")
	lines := []string{
		fmt.Sprintf("%s is a %s %s in %s, image %d, IPv4 %t, IPv6 %t",
			name, s.Status, s.Type, s.Location, s.Image, s.IPv4, s.IPv6),
		fmt.Sprintf("%s has firewalls %v, SSH keys %v, network %d", name, s.Firewalls, s.SSHKeys, s.Network),
		fmt.Sprintf("%s has user data with SHA-256 %x", name, sha256.Sum256([]byte(s.UserData))),
	}
	if s.PrimaryIP != 0 {
		lines = append(lines, name+" has a Primary IP of the project")
	}
	for key, value := range s.Labels {
		lines = append(lines, fmt.Sprintf("%s label %s=%s", name, key, value))
	}
	return lines
}

func TestOddConfigsThatAReleaseTookMeanTheSame(t *testing.T) {
	for name, c := range map[string]struct{ file, entry, userData string }{
		"JSON named .yaml": {"config.yaml", `"cloudInit": "#!\/join \ud83d\ude80\njoin", "labels": {
			// "old": "label",
			"role": "web"}`, "#!/join 🚀\njoin"},
		"a definition beside the flag": {
			"config.json", `"cloudInit": "join", "serverType": "cx43", "location": "hel1", "max": 9`, "join",
		},
	} {
		onUpgrade(t, name, func(u *upgrade) {
			u.writeConfig(c.file, `{"imagesForArch": {"amd64": "9001"}, "nodeConfigs": {"web": {`+c.entry+`}}}`)
			u.start("0:3:cx23:fsn1:web")
			u.run(time.Minute)
			web := u.autoscaler.Provider().NodeGroup("web")
			require.Equal(u, 3, web.MaxSize())
			require.NotContains(u, web.TemplateNodeInfo().Node.Labels, `// "old"`)

			require.NoError(u, web.IncreaseSize(1))
			u.run(time.Minute)
			s := u.cloud.Servers()[0]
			require.Equal(u, []string{"cx23", "fsn1", c.userData}, []string{s.Type, s.Location, s.UserData})
		})
	}
}
