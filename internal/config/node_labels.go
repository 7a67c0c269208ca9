package config

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
)

// The forms of Hetzner's names, for where the API cannot be asked.
var (
	locationName   = regexp.MustCompile(`^(fsn1|nbg1|hel1|ash|hil|sin)(-dc\d+)?$`)
	serverTypeName = regexp.MustCompile(`^c[a-z]?x\d+$`)
)

// nodeLabels returns the configured labels, less those that would make a choice's template claim to be another's.
func (l *loader) nodeLabels(path string, written map[string]string, pool *Pool) map[string]string {
	labels := maps.Clone(written)
	for _, key := range slices.Sorted(maps.Keys(written)) {
		where, value := path+"."+key, written[key]
		switch other := pool.contradiction(key, strings.ToLower(value)); {
		case other != "" && !slices.Contains(pool.OmitLabels, key):
			delete(labels, key)
			l.noticef(where, "%s is not true of %s, so each choice's own value applies; remove the label",
				quoteShort(value, "the value"), other)
		case len(content.IsLabelKey(key)) > 0:
			l.noticef(where, "Kubernetes refuses this label's key, so no Node can carry it; "+
				"write [prefix/]name, and for the name %s", labelValueRule)
		case !ValidLabelValue(value):
			l.noticef(where, "Kubernetes refuses %s as a label's value, so no Node can carry it; %s",
				quoteShort(value, "this text"), labelValueRule)
		}
	}
	return labels
}

// contradiction names a server that the pool may buy and for which a built-in label's value would be wrong, or returns
// "". A value that is no name of Hetzner's, such as the region eu-central, may be true of every choice.
func (p *Pool) contradiction(key, value string) string {
	switch key {
	case corev1.LabelTopologyRegion, corev1.LabelFailureDomainBetaRegion,
		corev1.LabelTopologyZone, corev1.LabelFailureDomainBetaZone, CSILocationLabel:
		if name := locationName.FindStringSubmatch(value); name != nil {
			return p.otherLocation(name[1])
		}
	case corev1.LabelArchStable, BetaArchLabel:
		return p.serverTypeWhere(func(name string) bool { return archOf(name) != value })
	case corev1.LabelInstanceTypeStable, corev1.LabelInstanceType:
		if !serverTypeName.MatchString(value) {
			return ""
		}
		if p.AutoFallbacks != nil {
			return "the automatic fallbacks"
		}
		return p.serverTypeWhere(func(name string) bool { return name != value })
	}
	return ""
}

func (p *Pool) otherLocation(location string) string {
	locations := lo.Map(p.Choices, func(c Choice, _ int) string { return c.Location })
	locations = append(locations, lo.FromPtr(p.AutoFallbacks).Locations...)
	if others := lo.Without(locations, location); len(others) > 0 {
		return "a server in " + others[0]
	}
	return ""
}

func (p *Pool) serverTypeWhere(matches func(name string) bool) string {
	for _, choice := range slices.Concat(p.Choices, p.Sizes) {
		if matches(choice.ServerType) {
			return "a " + choice.ServerType
		}
	}
	return ""
}

func archOf(serverType string) string {
	if strings.HasPrefix(serverType, "cax") {
		return "arm64"
	}
	return "amd64"
}
