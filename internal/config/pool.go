package config

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/samber/lo"
)

const defaultMaxPods = 110 // The kubelet's own default.

// pool lays a pool's nodeConfigs entry over the defaults.
func (l *loader) pool(spec nodeSpec, pool Pool, file clusterFile, clusterName string) *Pool {
	path := "nodeConfigs." + spec.name
	entry, found := l.entry(spec, file)

	pool.Name, pool.Min, pool.Max = spec.name, spec.min, spec.max
	pool.Choices = l.choices(path, spec.choice, entry.Fallbacks)
	pool.Sizes = l.sizes(path, pool.Choices, entry.Sizes)
	pool.AutoFallbacks = l.autoFallbacks(path, spec.choice, entry.AutoFallbacks)
	pool.MaxMonthlyCost = l.costCeiling(path+".maxMonthlyCost", entry.MaxMonthlyCost)
	pool.UserData, pool.UserDataHash = entry.CloudInit, hashUserData(entry.CloudInit)
	pool.CloudInitVersion = entry.CloudInitVersion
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
	pool.PublicIPv4 = lo.FromPtrOr(entry.PublicIPv4, pool.PublicIPv4)
	pool.PublicIPv6 = lo.FromPtrOr(entry.PublicIPv6, pool.PublicIPv6)
	pool.PrimaryIPs = l.primaryIPs(path+".primaryIPs", entry, pool.PublicIPv4)

	pool.ServerLabels = lo.OmitByKeys(entry.ServerLabels, ProviderLabels)
	pool.ServerLabels[UserDataLabel] = pool.UserDataHash
	if pool.CloudInitVersion != "" {
		pool.ServerLabels[UserDataVersionLabel] = versionAsLabel(pool.CloudInitVersion)
	}
	pool.ServerLabels[PoolLabel] = spec.name
	if clusterName != "" {
		pool.ServerLabels[ClusterLabel] = clusterName
	}

	pool.OmitLabels = l.omitLabels(path, entry.OmitLabels)
	pool.Labels = l.nodeLabels(path+".labels", entry.Labels, &pool)
	pool.Taints = l.taints(path, entry.Taints)
	pool.Reserved = l.reserved(path, entry.Reserved)
	pool.MaxPods = lo.FromPtrOr(entry.MaxPods, pool.MaxPods)
	if pool.MaxPods < 1 {
		l.fatalf(path+".maxPods", "%d leaves room for no pod; give the kubelet's limit, or remove the key for %d",
			pool.MaxPods, defaultMaxPods)
	}

	pool.Replace = l.replace(path+".replace", entry.Replace)
	pool.FirewallSync = l.firewallSync(path+".firewallSync", entry.FirewallSync, pool.Firewalls)
	pool.ScaleDown = l.scaleDown(path+".scaleDown", entry.ScaleDown)
	pool.MaxNodeProvisionTime = l.maxNodeProvisionTime(path+".maxNodeProvisionTime", entry.MaxNodeProvisionTime)
	if l.withoutView {
		l.checkWithoutView(path, &pool)
	}

	if found {
		l.findBlockers(&pool, path, file)
	}
	return &pool
}

// entry reports false if the pool's entry is missing or could not be read.
func (l *loader) entry(spec nodeSpec, file clusterFile) (NodeConfig, bool) {
	if file.everyPool != nil {
		return *file.everyPool, !file.unreadable
	}
	entry, ok := file.NodeConfigs[spec.name]
	if !ok && (len(file.NodeConfigs) > 0 || !l.explained("nodeConfigs")) {
		l.fatalf(spec.choice.Where, "nodeConfigs has no entry %q; add one, or name the pool after one it has: %s",
			spec.name, Listed(lo.Keys(file.NodeConfigs)))
	}
	return entry, ok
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

// blockf records something that the API would refuse in every create request.
func (p *Pool) blockf(where, format string, args ...any) {
	p.Blockers.Addf(CannotGrow, where, "pool %q cannot grow: %s", p.Name, fmt.Sprintf(format, args...))
}

func (l *loader) findBlockers(pool *Pool, path string, file clusterFile) {
	if file.everyPool != nil {
		l.checkUserData(pool, EnvCloudInit)
	} else {
		l.checkUserData(pool, path+".cloudInit")
	}
	if pool.AMD64.Value == "" && pool.ARM64.Value == "" &&
		!l.explained(path+".imagesForArch") && !l.explained("imagesForArch") {
		pool.blockf("imagesForArch", "it has no image; set imagesForArch.amd64 or imagesForArch.arm64")
	}
	pool.checkServerLabels(path + ".serverLabels")
	for _, blocker := range pool.Blockers {
		l.problems.Addf(blocker.Severity, blocker.Where, "%s", blocker.Message)
	}
}

// checkExposure points out the pools whose every port may be open to the internet.
func (l *loader) checkExposure(pools []*Pool) {
	exposed := lo.Filter(pools, func(pool *Pool, _ int) bool {
		public := pool.PublicIPv4 || pool.PublicIPv6
		// With firewallSync, the lack of firewalls has its own notice.
		return public && len(pool.Firewalls) == 0 && pool.Max > 0 && pool.FirewallSync == "" &&
			!l.explained("nodeConfigs."+pool.Name+".firewalls")
	})
	if len(exposed) > 0 {
		l.noticef(EnvFirewall, "new servers of %s get a public address and no firewall, "+
			"unless one applies by a label selector; set this variable, or the pool's firewalls",
			ListedPools(exposed))
	}
}

func (p *Pool) checkServerLabels(path string) {
	const enoughReasons = 5 // They are kept for as long as the pool is.
	for _, key := range slices.Sorted(maps.Keys(p.ServerLabels)) {
		switch value := p.ServerLabels[key]; {
		case len(p.Blockers) >= enoughReasons:
			return
		case !ValidLabelKey(key):
			p.blockf(path, "%q cannot be a server label's key; write [prefix/]name, outside %s, and for the name %s",
				key, reservedLabelPrefix, labelValueRule)
		case ValidLabelValue(value):
		case key == PoolLabel:
			p.blockf(p.Choices[0].Where, "its name cannot be the value of the server label %s; %s",
				PoolLabel, labelValueRule)
		default:
			p.blockf(path+"."+key, "%q cannot be a server label's value; %s", value, labelValueRule)
		}
	}
}
