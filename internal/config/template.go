package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/api/validate/content"
)

// CSIDriver is Hetzner's. Its volumes can move to any server of their location.
const CSIDriver = "csi.hetzner.cloud"

// The built-in labels of a template for which corev1 has no constant.
const (
	CSILocationLabel = "csi.hetzner.cloud/location"
	ProvidedByLabel  = "instance.hetzner.cloud/provided-by"
	BetaOSLabel      = "beta.kubernetes.io/os"
	BetaArchLabel    = "beta.kubernetes.io/arch"
)

var taintEffects = []corev1.TaintEffect{
	corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute,
}

// omittableLabels maps each built-in template label that a Node may lack to
// its beta twin, which is set or left out with it.
var omittableLabels = map[string]string{
	corev1.LabelTopologyZone:       corev1.LabelFailureDomainBetaZone,
	corev1.LabelTopologyRegion:     corev1.LabelFailureDomainBetaRegion,
	corev1.LabelInstanceTypeStable: corev1.LabelInstanceType,
	corev1.LabelOSStable:           BetaOSLabel,
	corev1.LabelArchStable:         BetaArchLabel,
	CSILocationLabel:               "",
	ProvidedByLabel:                "",
	PoolLabel:                      "",
}

func (l *loader) omitLabels(path string, written []string) []string {
	var omitted []string
	twins := lo.Values(omittableLabels)
	for i, key := range written {
		switch twin, known := omittableLabels[key]; {
		case key == "":
		case twin != "":
			omitted = append(omitted, key, twin)
		case known || slices.Contains(twins, key):
			omitted = append(omitted, key)
		default:
			l.warnf(fmt.Sprintf("%s.omitLabels[%d]", path, i),
				"%q is not a built-in label that can be left out; those are %s",
				key, Listed(lo.Keys(omittableLabels)))
		}
	}
	slices.Sort(omitted)
	return slices.Compact(omitted)
}

// parseTaint reads the kubelet's key=value:Effect, where =value is optional.
func parseTaint(text string) (Taint, bool) {
	pair, effect, _ := strings.Cut(text, ":")
	key, value, _ := strings.Cut(pair, "=")
	taint := Taint{Key: strings.TrimSpace(key), Value: strings.TrimSpace(value), Effect: strings.TrimSpace(effect)}
	return taint, len(content.IsLabelKey(taint.Key)) == 0 && ValidLabelValue(taint.Value) && isEffect(taint.Effect)
}

func isEffect(text string) bool { return slices.Contains(taintEffects, corev1.TaintEffect(text)) }

func (l *loader) taints(path string, written []Taint) []corev1.Taint {
	var taints []corev1.Taint
	for i, t := range written {
		if t == (Taint{}) {
			continue
		}
		where := fmt.Sprintf("%s.taints[%d]", path, i)
		if t.Key == "" && !l.explained(where+".key") {
			l.fatalf(where, "has no key, so no Node can carry it; add one")
		}
		if t.Effect != "" && !isEffect(t.Effect) {
			l.fatalf(where+".effect", "%q keeps no pod away; write NoSchedule, PreferNoSchedule or NoExecute", t.Effect)
		}
		switch meant, joined := parseTaint(strings.TrimSuffix(t.Key+"="+t.Value, "=")); {
		case joined:
			l.noticef(where, `its effect is inside its value or key, so it is not the Node's taint; `+
				`write {"key": %q, "value": %q, "effect": %q}`,
				meant.Key, meant.Value, meant.Effect)
		case t.Key != "" && len(content.IsLabelKey(t.Key)) > 0 || !ValidLabelValue(t.Value):
			l.noticef(where, "Kubernetes refuses its key or value, so no Node can carry it; %s", labelValueRule)
		case t.Effect == "" && !l.explained(where):
			l.noticef(where, "has no effect, so it keeps no pod away; add one, such as NoSchedule")
		}
		taints = append(taints, corev1.Taint{Key: t.Key, Value: t.Value, Effect: corev1.TaintEffect(t.Effect)})
	}
	return taints
}

func (l *loader) reserved(path string, written Reserved) corev1.ResourceList {
	reserved := corev1.ResourceList{}
	add := func(name corev1.ResourceName, text string) {
		if text == "" {
			return
		}
		where := path + ".reserved." + string(name)
		amount, ok := parseQuantity(text)
		if !ok {
			l.fatalf(where, "%q is not a quantity from zero up; write one such as %s", text, exampleAt(where))
			return
		}
		reserved[name] = amount
		switch digits, milli := strings.CutSuffix(text, "m"); {
		case name == corev1.ResourceCPU || amount.IsZero():
		case milli:
			l.noticef(where, "%s counts thousandths of a byte; did you mean %sMi?", text, digits)
		case amount.CmpInt64(1) < 0:
			l.noticef(where, "%s is less than one byte; give a unit, as in 512Mi", text)
		}
	}
	add(corev1.ResourceCPU, string(written.CPU))
	add(corev1.ResourceMemory, string(written.Memory))
	add(corev1.ResourceEphemeralStorage, string(written.EphemeralStorage))
	return reserved
}

func parseQuantity(text string) (resource.Quantity, bool) {
	// The parser's work grows with an exponent's value, as in 1e999999999.
	if _, exponent, _ := strings.Cut(strings.ToLower(text), "e"); len(exponent) > len("+18") {
		return resource.Quantity{}, false
	}
	amount, err := resource.ParseQuantity(text)
	return amount, err == nil && amount.Sign() >= 0
}
