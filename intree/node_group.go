//go:build hetzner

package intree

import (
	"context"
	"math"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/autoscaler/cluster-autoscaler/cloudprovider"
	"k8s.io/autoscaler/cluster-autoscaler/config"
	"k8s.io/autoscaler/cluster-autoscaler/simulator/framework"

	hetzner "github.com/hetznerautoscaler/hetzner-autoscaler"
)

// nodeGroup is a value, so that two of the same group compare equal. It returns
// ErrNotImplemented bare, since the autoscaler tests for it with ==.
type nodeGroup struct {
	*hetzner.NodeGroup
}

func (g nodeGroup) Id() string { return g.ID() } //nolint:revive // The interface spells it so.

func (g nodeGroup) TargetSize() (int, error) { return g.NodeGroup.TargetSize(), nil }

func (g nodeGroup) DeleteNodes(nodes []*corev1.Node) error {
	return g.NodeGroup.DeleteNodes(context.Background(), nodes)
}

// ForceDeleteNodes is DeleteNodes, which has no constraint to lift.
func (g nodeGroup) ForceDeleteNodes(nodes []*corev1.Node) error { return g.DeleteNodes(nodes) }

func (g nodeGroup) Nodes() ([]cloudprovider.Instance, error) {
	var instances []cloudprovider.Instance
	for _, instance := range g.NodeGroup.Nodes() {
		status := &cloudprovider.InstanceStatus{State: cloudprovider.InstanceState(instance.State)}
		if e := instance.ErrorInfo; e != nil {
			status.ErrorInfo = &cloudprovider.InstanceErrorInfo{
				ErrorClass: cloudprovider.InstanceErrorClass(e.ErrorClass),
				ErrorCode:  e.ErrorCode, ErrorMessage: e.ErrorMessage,
			}
		}
		instances = append(instances, cloudprovider.Instance{Id: instance.ID, Status: status})
	}
	return instances, nil
}

func (g nodeGroup) TemplateNodeInfo() (*framework.NodeInfo, error) {
	template := g.NodeGroup.TemplateNodeInfo()
	return framework.NewNodeInfo(template.Node, nil).SetCSINode(template.CSINode), nil
}

func (nodeGroup) Exist() bool           { return true }
func (nodeGroup) Autoprovisioned() bool { return false }

func (nodeGroup) AtomicIncreaseSize(int) error { return cloudprovider.ErrNotImplemented }
func (nodeGroup) Delete() error                { return cloudprovider.ErrNotImplemented }

func (nodeGroup) Create() (cloudprovider.NodeGroup, error) {
	return nil, cloudprovider.ErrNotImplemented
}

// GetOptions' answer replaces all the defaults, so it is a changed copy of them.
func (g nodeGroup) GetOptions(
	defaults config.NodeGroupAutoscalingOptions,
) (*config.NodeGroupAutoscalingOptions, error) {
	const zeroesStartupTime = false
	own := g.NodeGroup.GetOptions(hetzner.AutoscalingOptions{
		ScaleDownUtilizationThreshold:    defaults.ScaleDownUtilizationThreshold,
		ScaleDownGpuUtilizationThreshold: defaults.ScaleDownGpuUtilizationThreshold,
		ScaleDownUnneededTime:            defaults.ScaleDownUnneededTime,
		ScaleDownUnreadyTime:             defaults.ScaleDownUnreadyTime,
		MaxNodeProvisionTime:             defaults.MaxNodeProvisionTime,
	}, zeroesStartupTime)
	if own == nil {
		return nil, cloudprovider.ErrNotImplemented
	}
	options := defaults
	options.ScaleDownUtilizationThreshold = own.ScaleDownUtilizationThreshold
	options.ScaleDownGpuUtilizationThreshold = own.ScaleDownGpuUtilizationThreshold
	options.ScaleDownUnneededTime = own.ScaleDownUnneededTime
	options.ScaleDownUnreadyTime = own.ScaleDownUnreadyTime
	options.MaxNodeProvisionTime = own.MaxNodeProvisionTime
	return &options, nil
}

// heldNodeGroup is the group of a Node that must stay for now. The autoscaler
// knows it by its id, and reads this min only to allow that Node's scale-down.
// It grows a group to the min of the one that NodeGroups lists.
type heldNodeGroup struct {
	nodeGroup
}

func (heldNodeGroup) MinSize() int { return math.MaxInt32 }
