package try

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/resolve"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract/providerid"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview"
)

// Comparison is how a real Node differs from its pool's template.
type Comparison struct {
	Differences []Difference `json:"differences"`
	// Settings are what the pool's entry would have to say to describe the Node.
	Settings Settings `json:"settings"`
}

// Difference is one thing that the template and the Node disagree about. An empty side lacks the thing.
type Difference struct {
	What     string `json:"what"`
	Template string `json:"template"`
	Node     string `json:"node"`
	// Fails is set if the autoscaler would buy servers that pods cannot use. Other differences only hide room from it.
	Fails bool `json:"fails"`
}

// Settings has the keys of a pool's entry.
type Settings struct {
	Labels     map[string]string              `json:"labels"`
	OmitLabels []string                       `json:"omitLabels,omitempty"`
	Taints     []string                       `json:"taints"`
	Reserved   map[corev1.ResourceName]string `json:"reserved"`
	MaxPods    int64                          `json:"maxPods"`
}

func (c *Comparison) matches() bool {
	return !slices.ContainsFunc(c.Differences, func(d Difference) bool { return d.Fails })
}

// maySettle is also true for a Node that passes but lacks something. Settings must not leave out what is only late.
func (c *Comparison) maySettle() bool {
	return slices.ContainsFunc(c.Differences, func(d Difference) bool { return d.Fails || d.Node == "" })
}

func (c *Comparison) add(what, template, node string, fails bool) {
	c.Differences = append(c.Differences, Difference{what, template, node, fails})
}

// compare takes the CSI drivers that the Node has.
func (r *run) compare(drivers []storagev1.CSINodeDriver) *Comparison {
	c, template, node := &Comparison{Differences: []Difference{}}, r.spec.Template(), r.node
	if want := providerid.ForServer(r.order.last.Server.ID); node.Spec.ProviderID != want {
		c.add("provider id", want, node.Spec.ProviderID, true)
	}
	c.compareLabels(r.spec, template.Labels, node)
	c.compareTaints(template.Spec.Taints, node, r.opts.Transient)
	c.compareResources(r.spec.Pool, template.Status.Allocatable, node.Status.Allocatable)
	c.compareDrivers(resolve.CSINodeOf(template).Spec.Drivers, drivers, r.nodes.showsCSIDriver())
	return c
}

// deprecatedLabel matches the twins of built-in labels, which are set and left out with them.
func deprecatedLabel(key string) bool { return strings.Contains(key, "beta.kubernetes.io/") }

// compareLabels passes a Node that lacks a built-in label, as few pods select by one.
// Each of the pool's own must be there.
func (c *Comparison) compareLabels(spec *resolve.Group, template map[string]string, node *corev1.Node) {
	pool, bare := spec.Pool, *spec
	bare.Pool = &config.Pool{Name: pool.Name}
	builtIn := bare.Template().Labels
	c.Settings.Labels = map[string]string{}
	keys := lo.Union(lo.Keys(template), lo.Keys(node.Labels), pool.OmitLabels)
	for _, key := range slices.Sorted(slices.Values(keys)) {
		want, promised := template[key]
		got, present := node.Labels[key]
		_, configured := pool.Labels[key]
		perNode := key == corev1.LabelHostname || strings.Contains(got, node.Name)
		if !configured && (perNode || deprecatedLabel(key)) {
			continue
		}
		differs := promised != present || want != got
		if differs {
			c.add("label "+key, quoted(want, promised), quoted(got, present), configured || promised && present)
		}
		switch {
		case present && !perNode && (configured || differs):
			c.Settings.Labels[key] = got
		case !present && builtIn[key] != "":
			c.Settings.OmitLabels = append(c.Settings.OmitLabels, key)
		}
	}
}

func quoted(value string, present bool) string {
	if !present {
		return ""
	}
	return cmp.Or(value, `""`)
}

// compareTaints leaves out the taints that come and go. That of the cordon is one of them.
func (c *Comparison) compareTaints(template []corev1.Taint, node *corev1.Node, transient contract.TransientTaints) {
	c.Settings.Taints = []string{}
	seen := kubeview.NewNode(node, transient)
	promised := kubeview.Node{Taints: template}
	for _, taint := range template {
		if seen.LacksTaint(taint) {
			c.add("taint "+taint.Key, taint.ToString(), "", true)
		} else {
			c.Settings.Taints = append(c.Settings.Taints, taint.ToString())
		}
	}
	for _, taint := range node.Spec.Taints {
		passes := transient.Has(taint.Key) || strings.HasPrefix(taint.Key, "node.kubernetes.io/")
		if promised.LacksTaint(taint) && !passes {
			c.add("taint "+taint.Key, "", taint.ToString(), taint.Effect != corev1.TaintEffectPreferNoSchedule)
			c.Settings.Taints = append(c.Settings.Taints, taint.ToString())
		}
	}
}

// spareShare is how much more than the template a Node may have without a word. The template errs low on purpose.
const spareShare = 0.1

func (c *Comparison) compareResources(pool *config.Pool, template, node corev1.ResourceList) {
	c.Settings.Reserved, c.Settings.MaxPods = map[corev1.ResourceName]string{}, node.Pods().Value()
	if want, got := template.Pods(), node.Pods(); !want.Equal(*got) {
		c.add("pod limit", want.String(), got.String(), want.Cmp(*got) > 0)
	}
	reservable := []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage}
	for _, name := range reservable {
		unit, suffix := int64(1000<<20), "Mi"
		if name == corev1.ResourceCPU {
			unit, suffix = 1, "m"
		}
		promised, reserved := template[name], pool.Reserved[name]
		found, reported := node[name]
		want, got := promised.MilliValue(), found.MilliValue()
		if reported && (got < want || float64(got) > float64(want)*(1+spareShare)) {
			c.add("allocatable "+string(name), fmt.Sprint(want/unit, suffix), fmt.Sprint(got/unit, suffix), got < want)
			roundedUp := (reserved.MilliValue() + want - got + unit - 1) / unit
			reserved = resource.MustParse(fmt.Sprint(max(roundedUp, 0), suffix))
		}
		if !reserved.IsZero() {
			c.Settings.Reserved[name] = reserved.String()
		}
	}
}

// compareDrivers fails for a driver that only other Nodes have: pods with a volume would get servers that cannot
// attach it. Where no Node has it, the provider sees that for itself, and leaves it out of the template.
func (c *Comparison) compareDrivers(template, node []storagev1.CSINodeDriver, anyNodeHasIt bool) {
	for _, want := range template {
		i := slices.IndexFunc(node, func(d storagev1.CSINodeDriver) bool { return d.Name == want.Name })
		switch what := "CSI driver " + want.Name; {
		case i < 0 && anyNodeHasIt:
			c.add(what, volumesOf(want), "", true)
		case i < 0:
			c.add(what+", which no Node has", volumesOf(want), "", false)
		case volumesOf(node[i]) != volumesOf(want):
			c.add(what, volumesOf(want), volumesOf(node[i]), false)
		}
	}
}

func volumesOf(driver storagev1.CSINodeDriver) string {
	if driver.Allocatable == nil || driver.Allocatable.Count == nil {
		return "no limit"
	}
	return fmt.Sprint(*driver.Allocatable.Count, " volumes")
}
