package kube

import (
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const localClass = "local-path"

// localStorageClass waits for a pod. The autoscaler buys no Node for an unbound claim of another mode.
func localStorageClass() *storagev1.StorageClass {
	return &storagev1.StorageClass{
		ObjectMeta:        metav1.ObjectMeta{Name: localClass},
		Provisioner:       "rancher.io/local-path",
		VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
	}
}

func (w *Workload) unboundClaim() *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{
		ObjectMeta: w.meta(),
		Spec:       corev1.PersistentVolumeClaimSpec{StorageClassName: new(localClass)},
		Status:     corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimPending},
	}
}

// provision makes the workload's volume on a Node, and binds the claim.
func (c *Cluster) provision(w *Workload, n *Node) {
	claim, volume := w.volume()
	claim.Spec.StorageClassName, volume.Spec.StorageClassName = new(localClass), localClass
	volume.Spec.PersistentVolumeSource = corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: "/data"}}
	volume.Spec.NodeAffinity.Required = NodesWith(corev1.LabelHostname, n.Name)
	c.create(volumes, volume)
	c.update(claims, claim)
	w.volumeHost.Store(new(n.Name))
}

func (w *Workload) volumeAllows(n *Node) bool {
	host := w.volumeHost.Load()
	return host == nil || *host == n.Name
}

// DeleteClaim deletes a workload's claim with its local volume. As with a StatefulSet, the next pod gets a new one.
func (c *Cluster) DeleteClaim(workload string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	w := c.controller(workload)
	if w.volumeHost.Load() == nil {
		return
	}
	claim, volume := w.volume()
	c.delete(claims, claim)
	c.delete(volumes, volume)
	c.create(claims, w.unboundClaim())
	w.volumeHost.Store(nil)
	c.settle()
}
