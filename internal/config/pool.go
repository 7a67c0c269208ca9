package config

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

const (
	defaultMaxPods   = 110 // The kubelet's own default.
	maxUserDataBytes = 32 << 10
)

// pool lays a pool's nodeConfigs entry over the defaults.
func (l *loader) pool(spec nodeSpec, pool Pool, file clusterFile, clusterName string) *Pool {
	path := "nodeConfigs." + spec.name
	entry := l.entry(spec, file)

	pool.Name, pool.Min, pool.Max = spec.name, spec.min, spec.max
	pool.Choices = l.choices(path, spec.choice, entry.Fallbacks)
	pool.UserData = entry.CloudInit
	pool.AMD64 = file.image(path, "amd64", entry.ImagesForArch.AMD64, file.ImagesForArch.AMD64)
	pool.ARM64 = file.image(path, "arm64", entry.ImagesForArch.ARM64, file.ImagesForArch.ARM64)

	pool.Firewalls = slices.Concat(pool.Firewalls, refs(path+".firewalls", entry.Firewalls))
	if keys := refs(path+".sshKeys", entry.SSHKeys); len(keys) > 0 {
		pool.SSHKeys = keys
	}
	if entry.PlacementGroup != "" {
		pool.PlacementGroups = []Ref{{Value: string(entry.PlacementGroup), Where: path + ".placementGroup"}}
	}
	pool.PlacementGroups = append(pool.PlacementGroups, refs(path+".placementGroups", entry.PlacementGroups)...)
	if entry.Network != "" {
		pool.Network = Ref{Value: string(entry.Network), Where: path + ".network"}
	}
	pool.Subnet = l.subnet(path, entry.SubnetIPRange, file.DefaultSubnetIPRange, pool.Network)
	pool.PublicIPv4 = *cmp.Or(entry.PublicIPv4, &pool.PublicIPv4)
	pool.PublicIPv6 = *cmp.Or(entry.PublicIPv6, &pool.PublicIPv6)

	pool.ServerLabels = map[string]string{}
	maps.Copy(pool.ServerLabels, entry.ServerLabels)
	pool.ServerLabels[PoolLabel] = spec.name
	if clusterName != "" {
		pool.ServerLabels[ClusterLabel] = clusterName
	}

	pool.Labels = entry.Labels
	pool.Taints = l.taints(path, entry.Taints)
	pool.Reserved = l.reserved(path, entry.Reserved)
	pool.MaxPods = *cmp.Or(entry.MaxPods, &pool.MaxPods)
	if pool.MaxPods < 1 {
		l.fatalf(path+".maxPods", "%d leaves room for no pod; give the kubelet's limit, or remove the key for %d", pool.MaxPods, defaultMaxPods)
	}

	if !file.unreadable {
		pool.findBlockers(path, file)
		l.problems = append(l.problems, pool.Blockers...)
	}
	return &pool
}

func (l *loader) entry(spec nodeSpec, file clusterFile) NodeConfig {
	if file.everyPool != nil {
		return *file.everyPool
	}
	entry, ok := file.NodeConfigs[spec.name]
	if !ok {
		l.fatalf(spec.choice.Where, "nodeConfigs has no entry %q; add one, or name the pool after one it has: %s",
			spec.name, Listed(slices.Collect(maps.Keys(file.NodeConfigs))))
	}
	return entry
}

func (l *loader) choices(path string, first Choice, fallbacks []Fallback) []Choice {
	choices := []Choice{first}
	for i, fallback := range fallbacks {
		choice := Choice{
			Offer: Offer{
				ServerType: cmp.Or(strings.ToLower(fallback.ServerType), first.ServerType),
				Location:   cmp.Or(strings.ToLower(fallback.Location), first.Location),
			},
			Where: fmt.Sprintf("%s.fallbacks[%d]", path, i),
		}
		if slices.ContainsFunc(choices, func(c Choice) bool { return c.Offer == choice.Offer }) {
			l.fatalf(choice.Where, "%s in %s is already a choice of this pool; give another serverType or location", choice.ServerType, choice.Location)
			continue
		}
		choices = append(choices, choice)
	}
	return choices
}

func (f clusterFile) image(path, arch string, own, shared NameOrID) Ref {
	switch {
	case f.unreadable:
		return Ref{}
	case f.envImage != "":
		return Ref{Value: f.envImage, Where: EnvImage}
	case own != "":
		return Ref{Value: string(own), Where: path + ".imagesForArch." + arch}
	}
	return Ref{Value: string(shared), Where: "imagesForArch." + arch}
}

func refs(path string, values []NameOrID) []Ref {
	var refs []Ref
	for i, value := range values {
		if value != "" {
			refs = append(refs, Ref{Value: string(value), Where: fmt.Sprintf("%s[%d]", path, i)})
		}
	}
	return refs
}

func (l *loader) subnet(path, own, shared string, network Ref) Subnet {
	text, where := own, path+".subnetIPRange"
	if text == "" {
		text, where = shared, "defaultSubnetIPRange"
	}
	if text == "" {
		return Subnet{}
	}
	prefix, err := netip.ParsePrefix(text)
	switch {
	case err != nil:
		l.fatalf(where, "%q is not an IP range; write it with its prefix length, such as 10.0.1.0/24", text)
	case network.Value == "":
		l.warnf(where, "%s is ignored without a network; set %s or %s.network", text, EnvNetwork, path)
	default:
		return Subnet{Range: prefix.Masked(), Where: where}
	}
	return Subnet{}
}

func (l *loader) taints(path string, written []Taint) []corev1.Taint {
	effects := []corev1.TaintEffect{"", corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}
	var taints []corev1.Taint
	for i, t := range written {
		if t == (Taint{}) {
			continue
		}
		where := fmt.Sprintf("%s.taints[%d]", path, i)
		taint := corev1.Taint{Key: t.Key, Value: t.Value, Effect: corev1.TaintEffect(t.Effect)}
		if taint.Key == "" {
			l.warnf(where, "has no key, so no Node can carry it; add one")
		}
		if !slices.Contains(effects, taint.Effect) {
			l.warnf(where+".effect", "%q keeps no pod away; write NoSchedule, PreferNoSchedule or NoExecute", t.Effect)
		}
		taints = append(taints, taint)
	}
	return taints
}

func (l *loader) reserved(path string, written Reserved) corev1.ResourceList {
	reserved := corev1.ResourceList{}
	add := func(name corev1.ResourceName, text Quantity) {
		if text == "" {
			return
		}
		// The parser's work grows with an exponent's value, as in 1e999999999.
		_, exponent, _ := strings.Cut(strings.ToLower(string(text)), "e")
		if len(exponent) <= len("+18") {
			if amount, err := resource.ParseQuantity(string(text)); err == nil && amount.Sign() >= 0 {
				reserved[name] = amount
				return
			}
		}
		l.fatalf(path+".reserved."+string(name), "%q is not a quantity from zero up; write it like 100m or 512Mi", text)
	}
	add(corev1.ResourceCPU, written.CPU)
	add(corev1.ResourceMemory, written.Memory)
	add(corev1.ResourceEphemeralStorage, written.EphemeralStorage)
	return reserved
}

// findBlockers records what the API would refuse in every create request.
func (p *Pool) findBlockers(path string, file clusterFile) {
	block := func(where, format string, args ...any) {
		p.Blockers.Addf(CannotGrow, where, "pool %q cannot grow: %s", p.Name, fmt.Sprintf(format, args...))
	}
	if size := len(p.UserData); size > maxUserDataBytes {
		where := path + ".cloudInit"
		if file.everyPool != nil {
			where = EnvCloudInit
		}
		block(where, "its user data has %d bytes, and Hetzner takes 32 KiB; compress it or move parts into the image", size)
	}
	if p.AMD64.Value == "" && p.ARM64.Value == "" {
		block("imagesForArch", "it has no image; set imagesForArch.amd64 or imagesForArch.arm64")
	}
	for _, key := range slices.Sorted(maps.Keys(p.ServerLabels)) {
		switch value := p.ServerLabels[key]; {
		case !ValidLabelKey(key):
			block(path+".serverLabels", "%q cannot be a server label's key; write [prefix/]name, outside %s, and for the name %s", key, reservedLabelPrefix, labelValueRule)
		case ValidLabelValue(value):
		case key == PoolLabel:
			block(p.Choices[0].Where, "its name cannot be the value of the server label %s; %s", PoolLabel, labelValueRule)
		default:
			block(path+".serverLabels."+key, "%q cannot be a server label's value; %s", value, labelValueRule)
		}
	}
}
