package try

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/retry"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract/providerid"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview/kubeapi"
)

// syncTimeout bounds the first list of Nodes, which an informer would try for ever.
const syncTimeout = 30 * time.Second

// nodeWatch follows the cluster's Nodes. The zero value has none.
type nodeWatch struct {
	store cache.Store
	// earlier are the Nodes from before the order. None of them is ever taken for the server's.
	earlier sets.Set[types.UID]
	added   chan struct{}
}

// start returns once the Nodes are listed. The watch outlasts ctx, and ends when stop is closed.
func (w *nodeWatch) start(ctx context.Context, client *kubeapi.Client, stop <-chan struct{}) error {
	list := func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
		return client.Nodes.List(ctx, opts)
	}
	informer := cache.NewSharedInformer(kubeapi.ListThenWatch(list, client.Nodes.Watch), &corev1.Node{}, 0)
	w.store, w.earlier, w.added = informer.GetStore(), sets.New[types.UID](), make(chan struct{}, 1)
	wake := func(any) {
		select {
		case w.added <- struct{}{}:
		default:
		}
	}
	if _, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: wake}); err != nil {
		return err
	}
	go informer.Run(stop)

	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	if !cache.WaitForCacheSync(ctx.Done(), informer.HasSynced) {
		return errors.New("the cluster's Nodes could not be read, so nothing was bought")
	}
	for _, object := range w.store.List() {
		w.earlier.Insert(object.(*corev1.Node).UID)
	}
	return nil
}

func (w *nodeWatch) nodeOf(server instance.Server) *corev1.Node {
	if w.store == nil {
		return nil
	}
	for _, object := range w.store.List() {
		if node := object.(*corev1.Node); w.isOn(node, server) {
			return node
		}
	}
	return nil
}

// showsCSIDriver reports whether any Node has Hetzner's CSI driver.
func (w *nodeWatch) showsCSIDriver() bool {
	return slices.ContainsFunc(w.store.List(), func(object any) bool {
		return object.(*corev1.Node).Labels[config.CSILocationLabel] != ""
	})
}

// isOn also knows a Node that has no provider id yet, or a wrong one: by the server's name, which is random,
// or by one of its addresses.
func (w *nodeWatch) isOn(node *corev1.Node, server instance.Server) bool {
	if !server.Exists() || w.earlier.Has(node.UID) {
		return false
	}
	if id, ok := providerid.Server(node.Spec.ProviderID); ok {
		return id == server.ID
	}
	isServers := func(a corev1.NodeAddress) bool {
		ip, err := netip.ParseAddr(a.Address)
		return err == nil && (ip == server.Address ||
			slices.ContainsFunc(server.Networks, func(n instance.Attachment) bool { return n.IP == ip }))
	}
	return strings.HasPrefix(node.Name, strings.ToLower(server.Name)) ||
		slices.ContainsFunc(node.Status.Addresses, isServers)
}

// cordon updates the Node, where kubectl patches it, so that cluster-autoscaler's own rights are enough.
func cordon(ctx context.Context, client *kubeapi.Client, node *corev1.Node) error {
	if node.Spec.Unschedulable {
		return nil
	}
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		current, err := client.Nodes.Get(ctx, node.Name, metav1.GetOptions{})
		if err != nil || current.Spec.Unschedulable {
			return err
		}
		current.Spec.Unschedulable = true
		_, err = client.Nodes.Update(ctx, current, metav1.UpdateOptions{})
		return err
	})
	if err != nil {
		return fmt.Errorf("cordon Node %s: %w", node.Name, err)
	}
	return nil
}

// csiDriversOf lists, since cluster-autoscaler's rights lack the get.
func csiDriversOf(ctx context.Context, client *kubeapi.Client, node string) ([]storagev1.CSINodeDriver, error) {
	list, err := client.CSINodes.List(ctx, metav1.SingleObject(metav1.ObjectMeta{Name: node}))
	if err != nil {
		return nil, fmt.Errorf("read the CSI drivers of Node %s: %w", node, err)
	}
	return lo.FirstOrEmpty(list.Items).Spec.Drivers, nil
}

// isRefusal reports whether the cluster would give the same answer again.
func isRefusal(err error) bool { return apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) }
