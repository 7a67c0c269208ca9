package config

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/labels"
)

// PrimaryIPs are the IPv4 addresses that a pool's servers get: those that match a label selector, or listed ones.
type PrimaryIPs struct {
	// Ref holds the selector, or else the list in brackets. Pools with the same Value share their addresses.
	Ref
	// List holds names, ids and addresses. It is nil with a selector.
	List []string
}

// notALabel matches a switch, ids or addresses. As a selector, each would ask for a label of that name.
var notALabel = regexp.MustCompile(`^(?i:true|false|yes|no|on|off|[\d., ]+)$`)

// parsePrimaryIPs reads text that stands alone. A name would be a selector too, so it needs its list.
func parsePrimaryIPs(text string) PrimaryIPsConfig {
	_, isID := wholeNumber(text)
	if _, err := netip.ParseAddr(text); err == nil || isID {
		return PrimaryIPsConfig{List: []NameOrID{NameOrID(nameOrID(text))}}
	}
	return PrimaryIPsConfig{Selector: text}
}

func (l *loader) primaryIPs(where string, entry NodeConfig, publicIPv4 bool) PrimaryIPs {
	ips := PrimaryIPs{Ref: Ref{Value: entry.PrimaryIPs.Selector, Where: where}}
	_, malformed := labels.Parse(ips.Value)
	if malformed != nil || notALabel.MatchString(ips.Value) {
		l.fatalf(where, "%s is not a label selector; write one like role=egress, or a list like [a, b], "+
			"or remove the key", quoteShort(ips.Value, "the value"))
		return PrimaryIPs{}
	}
	if items := lo.Compact(entry.PrimaryIPs.List); len(items) > 0 {
		ips.List = lo.Uniq(lo.Map(items, func(item NameOrID, _ int) string { return string(item) }))
		slices.Sort(ips.List)
		ips.Value = "[" + strings.Join(ips.List, ", ") + "]"
	}
	switch {
	case ips.Value == "":
	case publicIPv4:
		return ips
	case entry.PublicIPv4 != nil:
		l.fatalf(where, "publicIPv4 is false, so the servers get no address; remove one of the two keys")
	default:
		l.fatalf(where, "%s is false, so the servers get no address; set the pool's publicIPv4 to true, "+
			"or remove the key", EnvPublicIPv4)
	}
	return PrimaryIPs{}
}
