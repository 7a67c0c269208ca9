package instance_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
)

func TestAServerBelongsToAClusterByItsIdentityOrItsNode(t *testing.T) {
	uid := config.GeneratedIdentity("11111111-1111-1111-1111-111111111111")
	otherUID := config.GeneratedIdentity("22222222-2222-2222-2222-222222222222")
	nodes := []*instance.Node{nil, {Readiness: instance.NotReady}, {}, {Readiness: instance.Ready}}
	var (
		always    = []bool{true, true, true, true}
		withNode  = []bool{false, true, true, true}
		whenReady = []bool{false, false, false, true}
		never     = []bool{false, false, false, false}
	)
	for name, tc := range map[string]struct {
		pool             string
		carried, cluster config.Identity
		want             []bool
	}{
		"our name":              {"web", "prod", "prod", always},
		"our UID":               {"web", uid, uid, always},
		"another name":          {"web", "staging", "prod", never},
		"upstream's":            {"web", "", uid, withNode},
		"no identity at all":    {"web", "", "", withNode},
		"before a restore":      {"web", otherUID, uid, whenReady},
		"before the name":       {"web", uid, "prod", whenReady},
		"named, and we are not": {"web", "staging", uid, whenReady},
		"in no pool":            {"", uid, uid, never},
	} {
		s := instance.Server{Pool: tc.pool, Labels: map[string]string{config.ClusterLabel: string(tc.carried)}}
		for i, node := range nodes {
			assert.Equal(t, tc.want[i], s.BelongsTo(tc.cluster, node), "%s, with the Node %+v", name, node)
		}
	}
}
