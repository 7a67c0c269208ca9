package hetzner

import (
	"errors"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hcloudapi"
)

// InstanceErrorClass sorts failures the way cluster-autoscaler does.
type InstanceErrorClass int

// The classes, with cluster-autoscaler's numbers.
const (
	OutOfResourcesErrorClass InstanceErrorClass = 1
	OtherErrorClass          InstanceErrorClass = 99
)

// InstanceErrorInfo says why an order failed.
type InstanceErrorInfo struct {
	ErrorClass InstanceErrorClass
	// ErrorCode is one of a small set, since it becomes a metric label.
	ErrorCode    string
	ErrorMessage string
}

// cause is an ErrorCode, and the cause label of the failures metric.
type cause string

const (
	causeStock          cause = "out_of_stock"
	causeQuota          cause = "quota_exceeded"
	causePlacementGroup cause = "placement_group_full"
	causeNetwork        cause = "network_full"
	causeCost           cause = "cost_limit"
	causeMaxSize        cause = "max_size"
	causeConfig         cause = "invalid_config"
	causeDenied         cause = "access_denied"
	causeLabel          cause = "label_overwritten"
	causeTimeout        cause = "timeout"
	causeAPI            cause = "api_error"
)

var causes = []cause{
	causeStock, causeQuota, causePlacementGroup, causeNetwork, causeCost, causeMaxSize,
	causeConfig, causeDenied, causeLabel, causeTimeout, causeAPI,
}

var causeByClass = map[hcloudapi.Class]cause{
	hcloudapi.OutOfStock:         causeStock,
	hcloudapi.Quota:              causeQuota,
	hcloudapi.PlacementGroupFull: causePlacementGroup,
	hcloudapi.NetworkFull:        causeNetwork,
	hcloudapi.Denied:             causeDenied,
}

// causedError is a failure that the provider itself has diagnosed.
type causedError struct {
	cause cause
	error
}

func causeOf(err error) cause {
	if caused, ok := errors.AsType[causedError](err); ok {
		return caused.cause
	}
	class := hcloudapi.ClassOf(err)
	if c, ok := causeByClass[class]; ok {
		return c
	}
	// Only Hetzner can judge the configuration; a proxy's plain 400 or 404 says nothing of it.
	if _, fromHetzner := errors.AsType[hcloud.Error](err); fromHetzner && (class == hcloudapi.Invalid || class == hcloudapi.NotFound) {
		return causeConfig
	}
	return causeAPI
}

// isShortage reports whether something ran out, so that the next server would fail too.
func (c cause) isShortage() bool {
	return c == causeStock || c == causeQuota || c == causePlacementGroup || c == causeNetwork || c == causeCost
}

// isOffersFault reports whether another type or location might have worked.
func (c cause) isOffersFault() bool {
	return c == causeStock || c == causeQuota || c == causeConfig
}

// fail turns instances of one group, none of which has a server, into failed ones.
func (m *manager) fail(g *NodeGroup, err error, instances ...*instance) {
	if len(instances) == 0 {
		return
	}
	why := causeOf(err)
	info := &InstanceErrorInfo{ErrorClass: OtherErrorClass, ErrorCode: string(why), ErrorMessage: err.Error()}
	if why.isShortage() {
		info.ErrorClass = OutOfResourcesErrorClass
	}
	for _, in := range instances {
		in.failure, in.order = info, nil
		m.table.setPhase(in, failed)
	}
	m.log.Error(err, "Could not deliver servers", "group", g.id, "count", len(instances), "cause", why)
	m.countFailures(g, why, len(instances))
	g.setBack(why)
}

func (m *manager) countFailures(g *NodeGroup, why cause, servers int) {
	m.metrics.failures.WithLabelValues(g.pool.name, string(why)).Add(float64(servers))
}

// failQueue fails the group's queued orders without sending them, along with any others given.
func (m *manager) failQueue(g *NodeGroup, err error, others ...*instance) {
	m.fail(g, err, append(others, g.members.queue...)...)
	g.members.queue = nil
}
