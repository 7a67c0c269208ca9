package kubeapi_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/hetznerautoscaler/hetzner-autoscaler/clientset"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview/kubeapi"
)

func TestItSendsWhatTheClientsetSends(t *testing.T) {
	type request struct{ method, uri, contentType, body string }
	requests := make(chan request, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		requests <- request{r.Method, r.RequestURI, r.Header.Get("Content-Type"), string(body)}
		w.Header().Set("Content-Type", runtime.ContentTypeJSON)
		w.WriteHeader(http.StatusNotFound)
		_, _ = io.WriteString(w, `{"apiVersion": "v1", "kind": "Status", "status": "Failure", "reason": "Conflict"}`)
	}))
	defer server.Close()
	config := &rest.Config{Host: server.URL, QPS: -1}
	config.ContentType = runtime.ContentTypeProtobuf
	ours, err := kubeapi.New(config)
	require.NoError(t, err)
	theirs := clientset.Wrap(kubernetes.NewForConfigOrDie(config), nil)

	ctx, web := t.Context(), metav1.ObjectMeta{Namespace: "shop", Name: "web"}
	for name, call := range map[string]func(*kubeapi.Client) error{
		"nodes":      func(c *kubeapi.Client) error { return list(ctx, c.Nodes) },
		"namespaces": func(c *kubeapi.Client) error { return list(ctx, c.Namespaces) },
		"volumes":    func(c *kubeapi.Client) error { return list(ctx, c.Volumes) },
		"budgets":    func(c *kubeapi.Client) error { return list(ctx, c.Budgets) },
		"CSI nodes":  func(c *kubeapi.Client) error { return list(ctx, c.CSINodes) },
		"all pods":   func(c *kubeapi.Client) error { return list(ctx, c.Pods("")) },
		"eviction":   func(c *kubeapi.Client) error { return c.Evict(ctx, &policyv1.Eviction{ObjectMeta: web}) },
		"deletion":   func(c *kubeapi.Client) error { return c.Nodes.Delete(ctx, "a", metav1.DeleteOptions{}) },
		"event": func(c *kubeapi.Client) error {
			_, err := c.Events.Create(ctx, &corev1.Event{Reason: "Replacing"}, metav1.CreateOptions{})
			return err
		},
		"patch": func(c *kubeapi.Client) error {
			_, err := c.Pods("shop").Patch(ctx, "web", types.MergePatchType, []byte("{}"), metav1.PatchOptions{})
			return err
		},
	} {
		require.True(t, apierrors.IsConflict(call(theirs)), name)
		want := <-requests
		require.True(t, apierrors.IsConflict(call(ours)), "%s: the answer's Status is understood", name)
		assert.Equal(t, want, <-requests, name)
	}
}

func list[Object, List any](ctx context.Context, resource kubeapi.Resource[Object, List]) error {
	_, err := resource.List(ctx, metav1.ListOptions{Limit: 5, FieldSelector: "metadata.name=a"})
	return err
}
