package resolve

import (
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
)

func TestSelectorsShareAListThatAsksForNoOtherAddresses(t *testing.T) {
	wanted := []config.PrimaryIPs{{List: []string{"mail"}}, {List: []string{"web"}}}
	for _, selector := range []string{"role=egress", "role", "team=web,role=mail", "role!=egress", "team=db"} {
		wanted = append(wanted, config.PrimaryIPs{Ref: config.Ref{Value: selector}})
	}
	var queries []string
	for _, group := range lo.PartitionBy(wanted, sharingKey) {
		queries = append(queries, queryFor(group))
	}
	require.Equal(t, []string{"", "role in (egress,mail)", "role", "role!=egress", "team=db"}, queries)
}
