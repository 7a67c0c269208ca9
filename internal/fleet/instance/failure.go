package instance

import (
	"fmt"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
)

// Cause is why servers were not delivered: the autoscaler's error code, and a metric label.
type Cause string

// The causes.
const (
	CauseStock          Cause = "out_of_stock"
	CauseQuota          Cause = "quota_exceeded"
	CausePlacementGroup Cause = "placement_group_full"
	CauseNetwork        Cause = "network_full"
	CauseAddress        Cause = "no_address"
	CauseCost           Cause = "cost_limit"
	CauseMaxSize        Cause = "max_size"
	CauseConfig         Cause = "invalid_config"
	CauseDenied         Cause = "access_denied"
	CauseLabel          Cause = "label_overwritten"
	CauseTimeout        Cause = "timeout"
	CauseNeverJoined    Cause = "never_joined"
	CauseAPI            Cause = "api_error"
)

// Causes lists them all.
var Causes = []Cause{
	CauseStock, CauseQuota, CausePlacementGroup, CauseNetwork, CauseAddress, CauseCost, CauseMaxSize,
	CauseConfig, CauseDenied, CauseLabel, CauseTimeout, CauseNeverJoined, CauseAPI,
}

// IsShortage reports whether something ran out, so that the next server would fail too.
func (c Cause) IsShortage() bool {
	return c == CauseStock || c == CauseQuota || c == CausePlacementGroup ||
		c == CauseNetwork || c == CauseAddress || c == CauseCost
}

// BlamesOffer reports whether another type or location might have worked.
func (c Cause) BlamesOffer() bool {
	return c == CauseStock || c == CauseQuota || c == CauseAddress || c == CauseConfig
}

// IsLimit reports whether the pool met a limit that a replacement is checked against before it is ordered.
func (c Cause) IsLimit() bool { return c == CauseCost || c == CauseMaxSize || c == CauseAddress }

// Symptom singles out the few errors that call for more than their cause does. It is zero for all others.
type Symptom int

// The symptoms.
const (
	// NotFound is a request for something that the API does not have.
	NotFound Symptom = iota + 1
	// NameInUse is a create whose name another server has.
	NameInUse
	// StartCanceled is a start that Hetzner has called off.
	StartCanceled
)

// Failure is an error with its cause. It is never modified.
type Failure struct {
	Cause   Cause
	Symptom Symptom
	Err     error
}

func (f *Failure) Error() string { return f.Err.Error() }
func (f *Failure) Unwrap() error { return f.Err }

// Failf returns a failure with a formatted error.
func Failf(cause Cause, format string, args ...any) *Failure {
	return &Failure{Cause: cause, Err: fmt.Errorf(format, args...)}
}

// NeverJoinedFailure explains a server that ran and did not become a Node.
func NeverJoinedFailure(name string) *Failure {
	return Failf(CauseNeverJoined,
		"server %s ran, but never joined the cluster. Check the join token and address in its cloudInit, "+
			"that the server can reach the control plane, "+
			"and that the cloud controller manager gives its Node the provider id hcloud://<id>", name)
}

// AddressFailure is a NeverJoinedFailure that the server's Primary IP may explain.
func AddressFailure(s Server) *Failure {
	return Failf(CauseNeverJoined, "server %s ran with the Primary IP %s, but never joined the cluster. "+
		"That address is taken last from now on; check whether a firewall or a blocklist keeps it out",
		s.Name, s.Address)
}

// MislabelledFailure explains why a pool stops when a create answers with other labels than were sent.
func MislabelledFailure(pool string, s Server) *Failure {
	return Failf(CauseLabel,
		"pool %q is halted: server %s came back with %s=%q and %s=%q, not with the labels it was ordered with; "+
			"stop the proxy at %s from changing them, then restart",
		pool, s.Name, config.PoolLabel, s.Pool, config.ClusterLabel, s.Labels[config.ClusterLabel], config.EnvEndpoint)
}

// TakenOutFailure explains a server that had left its pool by the time an unclear create was cleared up.
func TakenOutFailure() *Failure {
	return Failf(CauseLabel,
		"it no longer has the pool's labels, so it is left alone, and billed until someone deletes it")
}
