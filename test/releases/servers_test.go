package releases_test

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

// What the releases wrote on servers, spelt out so that no constant of today's can hide a change.
const (
	poolLabel, clusterLabel = "hcloud/node-group", "hcloud/cluster"

	// Since ccb60db.
	hashLabel     = "hcloud/user-data-hash"
	replacesLabel = "hcloud/replaces"
	failedLabel   = "hcloud/replacement-failed"

	// Since f33b81d.
	notDrainedLabel = "hcloud/not-drained"
	triedLabel      = "hcloud/tried_cx23_fsn1"

	// presentHash is that of the pool's user data, "abc".
	presentHash, olderHash   = "v1-ba7816bf8f01", "v1-000000000000"
	presentBuild, otherBuild = "9001-" + presentHash, "9001-v1-111111111111"
)

type labels = map[string]string

// addServer adds a server of the pool web, and gives it time to become a Node.
func (u *upgrade) addServer(name string, more labels) int64 {
	all := labels{poolLabel: "web"}
	maps.Copy(all, more)
	id := u.cloud.AddServer(simulator.Server{
		Name: name, Image: simulator.SnapshotX86, Labels: all, IPv4: true, IPv6: true,
	})
	u.run(time.Minute)
	return id
}

// startWeb has the pool web keep one server, and replace it if it has older user data.
func (u *upgrade) startWeb(moreToReplace string) {
	u.writeConfig("config.yaml", `{imagesForArch: {amd64: 9001}, nodeConfigs: {web: {serverType: cx23, location: fsn1,
  min: 1, max: 5, cloudInit: abc, replace: {when: [cloudInit], `+moreToReplace+`}}}}`)
	u.start()
}

func (u *upgrade) serverNames() (names []string) {
	for _, s := range u.cloud.Servers() {
		names = append(names, s.Name)
	}
	return names
}

func (u *upgrade) bought() int { return u.cloud.Requests("POST /servers") }

// replacementName is the one that keeps a replica of each version from both replacing a server.
func replacementName(old int64) string {
	sum := sha256.Sum256(fmt.Append(nil, old))
	return fmt.Sprintf("web-%x", sum[:8])
}

func TestUpgradeKeepsEachReleasesServersAndBuysNothing(t *testing.T) {
	for name, more := range map[string]labels{
		"upstream and 9bd7cf2":        nil,
		"9bd7cf2 with a cluster name": {clusterLabel: "prod"},
		"ccb60db and f33b81d":         {hashLabel: presentHash},
	} {
		onUpgrade(t, name, func(u *upgrade) {
			u.env["HCLOUD_CLUSTER_NAME"] = more[clusterLabel]
			u.addServer("web-0123456789abcdef", more)
			u.startWeb("")
			u.run(time.Hour)
			require.Equal(u, []string{"web-0123456789abcdef"}, u.serverNames())
			require.Equal(u, 1, u.autoscaler.Provider().NodeGroup("web").TargetSize())
			require.Zero(u, u.bought())
		})
	}
}

func TestReplacementHasTheReleasedNameAndLabelsAndIsCarriedOn(t *testing.T) {
	for name, begun := range map[string]bool{"begun today": false, "begun by a release": true} {
		onUpgrade(t, name, func(u *upgrade) {
			old := u.addServer("web-old", labels{hashLabel: olderHash})
			released := labels{hashLabel: presentHash, replacesLabel: fmt.Sprint(old)}
			if begun {
				u.addServer(replacementName(old), released)
			}
			u.startWeb("")
			u.run(30 * time.Minute)
			require.Equal(u, []string{replacementName(old)}, u.serverNames())
			require.Subset(u, u.cloud.Servers()[0].Labels, released)
			require.Equal(u, begun, u.bought() == 0)
		})
	}
}

func TestLabelsThatDelayAnotherTryStillDo(t *testing.T) {
	const never = 0
	for name, tc := range map[string]struct {
		// In value, NOW stands for the time in seconds.
		label, value string
		wait         time.Duration
	}{
		"this build failed":              {failedLabel, presentBuild, never},
		"another build failed":           {failedLabel, otherBuild, time.Minute},
		"it was not drained once":        {notDrainedLabel, "1-NOW", 2 * time.Hour},
		"this build was bought in vain":  {triedLabel, "3-NOW-" + presentBuild, 80 * time.Minute},
		"another one was bought in vain": {triedLabel, "3-NOW-" + otherBuild, time.Minute},
	} {
		onUpgrade(t, name, func(u *upgrade) {
			value := strings.Replace(tc.value, "NOW", fmt.Sprint(time.Now().Unix()), 1)
			u.addServer("web-old", labels{hashLabel: olderHash, tc.label: value})
			u.startWeb("")
			u.run(tc.wait - 5*time.Minute)
			require.Zero(u, u.bought())
			u.run(25 * time.Minute)
			require.Equal(u, tc.wait != never, u.bought() > 0)
		})
	}
}

func TestWindowAsAReleaseWroteItStillOpensAtItsHour(t *testing.T) {
	onUpgrade(t, "f33b81d", func(u *upgrade) {
		require.Equal(u, "Sat 00:00", time.Now().UTC().Format("Mon 15:04"))
		u.addServer("web-old", labels{hashLabel: olderHash})
		u.startWeb(`windows: ["Sat-Sun 02:00-04:00"], timeZone: Europe/Berlin`)
		u.run(55 * time.Minute)
		require.Zero(u, u.bought())
		u.run(15 * time.Minute)
		require.Equal(u, 1, u.bought())
	})
}
