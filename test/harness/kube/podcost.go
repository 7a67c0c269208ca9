package kube

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"
)

// DeletionCost is 0 for a pod without a valid one, as in the ReplicaSet controller.
func (p *Pod) DeletionCost() int {
	cost, _ := strconv.Atoi(p.Annotations[corev1.PodDeletionCost])
	return cost
}

// AllowPodPatches grants or takes away the right to patch pods. All clients have it at first.
func (c *Cluster) AllowPodPatches(allowed bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.forbidsPodPatches = !allowed
}

// LastPodPatch returns when the client last sent one, or the zero time.
func (c *Client) LastPodPatch() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.lastPodPatch
}

// AnnotatePod sets an annotation on a running pod, as a person would. It ignores a pod that is gone.
func (c *Cluster) AnnotatePod(name, key, value string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if n, i := c.findPod(name); n != nil {
		n.Pods[i] = c.changePod(n.Pods[i], func(p *Pod) { p.Annotations[key] = value })
	}
}

func (c *Cluster) findPod(name string) (node *Node, index int) {
	for _, n := range c.nodes {
		if i := slices.IndexFunc(n.Pods, func(p *Pod) bool { return p.Name == name }); i >= 0 {
			return n, i
		}
	}
	return nil, 0
}

// patchPod takes a merge patch of annotations, and refuses any other, as the chart's admission policy does.
func (c *Cluster) patchPod(action clienttesting.PatchAction) (runtime.Object, error) {
	var patch struct {
		Metadata struct {
			ResourceVersion string
			Annotations     map[string]*string
		}
	}
	decoder := json.NewDecoder(bytes.NewReader(action.GetPatch()))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&patch)

	c.mu.Lock()
	defer c.mu.Unlock()
	resource, name := pods.GroupResource(), action.GetName()
	n, i := c.findPod(name)
	switch version := patch.Metadata.ResourceVersion; {
	case c.forbidsPodPatches:
		return nil, apierrors.NewForbidden(resource, name, errors.New(`this account cannot patch resource "pods"`))
	case err != nil:
		return nil, apierrors.NewForbidden(resource, name, err)
	case n == nil:
		return nil, apierrors.NewNotFound(resource, name)
	case version != "" && version != n.Pods[i].ResourceVersion:
		return nil, apierrors.NewConflict(resource, name, errors.New("the object has been modified"))
	}
	c.stats.PodPatches++
	n.Pods[i] = c.changePod(n.Pods[i], func(p *Pod) {
		for key, value := range patch.Metadata.Annotations {
			if delete(p.Annotations, key); value != nil {
				p.Annotations[key] = *value
			}
		}
	})
	return n.Pods[i].DeepCopy(), nil
}
