// Package hetzner is a cluster-autoscaler cloud provider for Hetzner Cloud.
//
// [CloudProvider] and [NodeGroup] mirror cluster-autoscaler's interfaces of the
// same names. The intree package and the serve command only convert to them.
//
//	provider, err := hetzner.BuildHetzner(ctx, hetzner.Options{
//		NodeGroupSpecs: []string{"0:10:cx23:fsn1:workers"},
//	})
//	if err != nil {
//		return err
//	}
//	defer provider.Cleanup(ctx)
//
//	// At the start of each autoscaler loop:
//	if err := provider.Refresh(); err != nil {
//		return err
//	}
//	// This returns at once. Nodes tells how the three servers fare.
//	return provider.NodeGroups()[0].IncreaseSize(3)
//
// With [Options.KubeClient], which the clientset package makes, the provider also sees Nodes and pods.
// It replaces no node without that.
//
// Every method is safe for concurrent use. Only BuildHetzner and the deletion
// of nodes wait for the network.
package hetzner
