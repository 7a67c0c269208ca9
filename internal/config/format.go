package config

// ClusterConfig is the JSON or YAML of HCLOUD_CLUSTER_CONFIG and HCLOUD_CLUSTER_CONFIG_FILE.
// The decoder and the published JSON Schema are both driven by these types.
type ClusterConfig struct {
	Schema               string                `json:"$schema,omitempty" jsonschema:"Where editors find this schema. It has no other effect."`
	ImagesForArch        Images                `json:"imagesForArch,omitzero" jsonschema:"The image of every pool that names none of its own."`
	DefaultSubnetIPRange string                `json:"defaultSubnetIPRange,omitempty" jsonschema:"The subnet of every pool that names none of its own, such as 10.0.1.0/24."`
	MaxMonthlyCost       *Amount               `json:"maxMonthlyCost,omitempty" jsonschema:"Net ceiling over all pools, in the account's currency."`
	NodeConfigs          map[string]NodeConfig `json:"nodeConfigs,omitempty" jsonschema:"One entry for each pool, by name."`
}

// NodeConfig is one pool's entry.
type NodeConfig struct {
	ServerType       string               `json:"serverType,omitempty" jsonschema:"With location and max, makes this entry a pool that needs no --nodes flag."`
	Location         string               `json:"location,omitempty" jsonschema:"Such as fsn1."`
	Min              *int64               `json:"min,omitempty" jsonschema:"The fewest servers. The default is 0."`
	Max              *int64               `json:"max,omitempty" jsonschema:"The most servers. With sizes, a larger one counts as several."`
	MaxMonthlyCost   *Amount              `json:"maxMonthlyCost,omitempty" jsonschema:"Net ceiling of this pool, beside the one over all pools."`
	CloudInit        Secret               `json:"cloudInit,omitempty" jsonschema:"User data, sent byte for byte. At most 32 KiB."`
	CloudInitVersion string               `json:"cloudInitVersion,omitempty" jsonschema:"Any text. When set, only a change of it makes user data drift."`
	ImagesForArch    Images               `json:"imagesForArch,omitzero" jsonschema:"Overrides the top-level image of each architecture it names."`
	Sizes            []string             `json:"sizes,omitempty" jsonschema:"Larger server types, in the pool's own location, to buy as the pool grows."`
	Fallbacks        []Fallback           `json:"fallbacks,omitempty" jsonschema:"What to order, in this order, when the pool's own type is sold out."`
	AutoFallbacks    *AutoFallbacksConfig `json:"autoFallbacks,omitempty" jsonschema:"Adds fallbacks from the catalogue, after the listed ones. true or an object turns it on."`
	Firewalls        []NameOrID           `json:"firewalls,omitempty" jsonschema:"Added to HCLOUD_FIREWALL. Without firewallSync, applied at creation only."`
	Network          NameOrID             `json:"network,omitempty" jsonschema:"Overrides HCLOUD_NETWORK."`
	SubnetIPRange    string               `json:"subnetIPRange,omitempty" jsonschema:"Overrides defaultSubnetIPRange."`
	PublicIPv4       *bool                `json:"publicIPv4,omitempty" jsonschema:"Overrides HCLOUD_PUBLIC_IPV4."`
	PublicIPv6       *bool                `json:"publicIPv6,omitempty" jsonschema:"Overrides HCLOUD_PUBLIC_IPV6."`
	PrimaryIPs       PrimaryIPsConfig     `json:"primaryIPs,omitzero" jsonschema:"A label selector, or a list of names, ids or addresses."`
	SSHKeys          []NameOrID           `json:"sshKeys,omitempty" jsonschema:"Overrides HCLOUD_SSH_KEY."`
	PlacementGroup   NameOrID             `json:"placementGroup,omitempty" jsonschema:"A spread group, which holds 10 servers."`
	PlacementGroups  []NameOrID           `json:"placementGroups,omitempty" jsonschema:"Several spread groups, filled in order."`
	ServerLabels     map[string]string    `json:"serverLabels,omitempty" jsonschema:"Labels of the Hetzner server."`
	Labels           map[string]string    `json:"labels,omitempty" jsonschema:"Labels that the kubelet gives the Node. They describe the template only."`
	OmitLabels       []string             `json:"omitLabels,omitempty" jsonschema:"Built-in labels that the template leaves out, such as topology.kubernetes.io/zone."`
	Taints           []Taint              `json:"taints,omitempty" jsonschema:"Taints that the kubelet gives the Node. They describe the template only."`
	Reserved         Reserved             `json:"reserved,omitzero" jsonschema:"What the kubelet holds back: kube-reserved plus system-reserved."`
	MaxPods          *int64               `json:"maxPods,omitempty" jsonschema:"The kubelet's pod limit. The default is 110."`

	Replace              *ReplaceConfig  `json:"replace,omitempty" jsonschema:"Which running servers to replace. By default, none."`
	FirewallSync         string          `json:"firewallSync,omitempty" jsonschema:"add gives running servers the pool's firewalls. exact also removes others."`
	ScaleDown            ScaleDownConfig `json:"scaleDown,omitzero" jsonschema:"Overrides the autoscaler's scale-down settings for this pool."`
	MaxNodeProvisionTime Duration        `json:"maxNodeProvisionTime,omitempty" jsonschema:"How long the autoscaler waits for a new server to become a Node, such as 20m."`
}

// Images names an image for each architecture.
type Images struct {
	AMD64 NameOrID `json:"amd64,omitempty" jsonschema:"Id, name or snapshot label selector for x86 servers."`
	ARM64 NameOrID `json:"arm64,omitempty" jsonschema:"Id, name or snapshot label selector for Arm servers."`
}

// Fallback is a further choice of a pool. It may also be written as a type or a location alone.
type Fallback struct {
	ServerType string `json:"serverType,omitempty" jsonschema:"The default is the pool's own type."`
	Location   string `json:"location,omitempty" jsonschema:"The default is the pool's own location."`
}

// AutoFallbacksConfig is the written form of AutoFallbacks. It may also be written as true or false.
type AutoFallbacksConfig struct {
	Enabled        *bool    `json:"enabled,omitempty" jsonschema:"false turns them off. The default is true."`
	Locations      []string `json:"locations,omitempty" jsonschema:"In order of preference. The default is the pool's own location."`
	MaxPriceFactor *float64 `json:"maxPriceFactor,omitempty" jsonschema:"The highest price, as a multiple of the first choice's. The default is 2."`
}

// ReplaceConfig is the written form of Replace.
type ReplaceConfig struct {
	When          []string `json:"when,omitempty" jsonschema:"The reasons to replace a server."`
	MaxAge        Duration `json:"maxAge,omitempty" jsonschema:"Replaces older servers, such as 30d. At least 6h."`
	MaxSurge      *int64   `json:"maxSurge,omitempty" jsonschema:"How many go at once, and the most by which the pool may pass its max. The default is 1."`
	UnhealthyTime Duration `json:"unhealthyTime,omitempty" jsonschema:"How long a server is NotReady or off before it counts as unhealthy. The default is 10m."`
	Interval      Duration `json:"interval,omitempty" jsonschema:"The pause between one replacement and the next. The default is none."`
	Windows       []string `json:"windows,omitempty" jsonschema:"When replacements may start, such as Mon-Thu 08:00-16:00. The default is always."`
	TimeZone      string   `json:"timeZone,omitempty" jsonschema:"The zone of the windows, such as Europe/Berlin. The default is UTC."`
	Paused        *bool    `json:"paused,omitempty" jsonschema:"Starts no replacement, and finishes those under way."`
}

// ScaleDownConfig is the written form of ScaleDown.
type ScaleDownConfig struct {
	UnneededTime         Duration `json:"unneededTime,omitempty" jsonschema:"How long a node is unneeded before it goes, such as 10m."`
	UnreadyTime          Duration `json:"unreadyTime,omitempty" jsonschema:"The same for a node that is not ready."`
	UtilizationThreshold *Share   `json:"utilizationThreshold,omitempty" jsonschema:"The share of a node in use, from 0 to 1 or as a percentage, below which it may go."`
	KeepPaidHour         *bool    `json:"keepPaidHour,omitempty" jsonschema:"Keeps an idle node until shortly before its paid hour ends. unneededTime is then 2m by default."`
	Compact              *bool    `json:"compact,omitempty" jsonschema:"Has shrinking Deployments remove pods from the emptiest nodes first."`
}

// Taint is a Node taint. It may also be written as the kubelet's key=value:Effect.
type Taint struct {
	Key    string `json:"key"`
	Value  string `json:"value,omitempty"`
	Effect string `json:"effect,omitempty" jsonschema:"NoSchedule, PreferNoSchedule or NoExecute."`
}

// Reserved is what the kubelet keeps from pods.
type Reserved struct {
	CPU              Quantity `json:"cpu,omitempty" jsonschema:"Such as 100m."`
	Memory           Quantity `json:"memory,omitempty" jsonschema:"Such as 512Mi."`
	EphemeralStorage Quantity `json:"ephemeral-storage,omitempty" jsonschema:"Such as 1Gi."`
}

// NameOrID is a JSON string, or an id written as a number.
type NameOrID string

// Amount is money, in the account's currency.
type Amount float64

// Share is a number from 0 to 1, or a percentage.
type Share float64

// PrimaryIPsConfig is written as a label selector, such as role=egress, or as a list.
type PrimaryIPsConfig struct {
	Selector string
	List     []NameOrID
}

// Duration is whole numbers with units, such as 1h30m or 30d.
type Duration string

// Quantity is a Kubernetes quantity, as a JSON string or number.
type Quantity string
