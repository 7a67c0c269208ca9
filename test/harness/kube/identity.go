package kube

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
)

var namespaces = corev1.SchemeGroupVersion.WithResource("namespaces")

func systemNamespace() *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: metav1.NamespaceSystem, UID: uuid.NewUUID()}}
}

// UID returns that of kube-system.
func (c *Cluster) UID() string {
	namespace, err := c.store.Get(namespaces, "", metav1.NamespaceSystem)
	must(err)
	return string(namespace.(*corev1.Namespace).UID)
}

// RestoreFromBackup gives kube-system a new UID, as a restore into a new control plane does.
func (c *Cluster) RestoreFromBackup() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.update(namespaces, systemNamespace())
}
