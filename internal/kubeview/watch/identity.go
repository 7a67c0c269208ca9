package watch

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview/kubeapi"
)

// ReadIdentity returns the identity of a cluster that was given no name.
// It lists the one namespace, as cluster-autoscaler's role need not allow a get.
func ReadIdentity(ctx context.Context, client *kubeapi.Client) (config.Identity, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	selector := fields.OneTermEqualSelector(metav1.ObjectNameField, metav1.NamespaceSystem)
	list, err := client.Namespaces.List(ctx, metav1.ListOptions{FieldSelector: selector.String()})
	if err != nil {
		return "", fmt.Errorf("read the UID of kube-system: %w", err)
	}
	for _, namespace := range list.Items {
		if namespace.Name == metav1.NamespaceSystem {
			return config.GeneratedIdentity(string(namespace.UID)), nil
		}
	}
	return "", errors.New("the cluster has no namespace kube-system")
}
