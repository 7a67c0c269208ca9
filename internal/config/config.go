// Package config turns the environment, the cluster config and the --nodes
// flags into one typed, checked value. It never uses the network.
package config

import (
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Source is everything a configuration is read from.
type Source struct {
	Getenv func(name string) string
	Nodes  []string
	// WithoutView is set if the provider cannot see the cluster.
	WithoutView bool
}

// Config is a checked configuration. It is never modified after Load.
type Config struct {
	// Token is empty if it is missing, or if it or the endpoint is malformed:
	// there is then no API to ask.
	Token    Secret
	Endpoint string
	// TokenFile and File are set when the token and the cluster config came from files.
	TokenFile, File string
	// FileDigest identifies the content that File had.
	FileDigest Digest

	Strict          bool
	ClusterName     string
	CreationTimeout time.Duration
	// MaxMonthlyCost is zero without a ceiling.
	MaxMonthlyCost float64
	// Pools holds those of the flags in their order, then those of the file by name.
	Pools []*Pool
}

// Pool is a nodeConfigs entry with its --nodes flag, if it has one, and every default applied.
type Pool struct {
	Name string
	// Min counts servers. With Sizes, Max counts capacity, in servers of the first choice.
	Min, Max int
	// Choices holds the first choice, then the fallbacks in order.
	Choices []Choice
	// Sizes holds larger types in the pool's own location, as listed. None is among the Choices.
	Sizes []Choice
	// AutoFallbacks is nil when they are off.
	AutoFallbacks *AutoFallbacks
	// MaxMonthlyCost is zero without a ceiling of the pool's own.
	MaxMonthlyCost float64

	UserData        Secret
	AMD64, ARM64    Ref
	Firewalls       []Ref
	SSHKeys         []Ref
	PlacementGroups []Ref
	Network         Ref
	Subnet          Subnet
	PublicIPv4      bool
	PublicIPv6      bool
	PrimaryIPs      PrimaryIPs
	// ServerLabels includes the labels that mark a server as this pool's, and UserDataLabel.
	ServerLabels map[string]string
	// UserDataHash is the value of UserDataLabel.
	UserDataHash string
	// CloudInitVersion, if set, stands for the user data when servers are compared with the pool.
	CloudInitVersion string

	Labels map[string]string
	// OmitLabels are the built-in labels that the template leaves out, beta twins included.
	OmitLabels []string
	Taints     []corev1.Taint
	Reserved   corev1.ResourceList
	MaxPods    int64

	Replace      Replace
	FirewallSync FirewallSync
	ScaleDown    ScaleDown
	// MaxNodeProvisionTime is nil where the autoscaler's applies.
	MaxNodeProvisionTime *time.Duration

	// Blockers are the reasons, known without the API, why the pool cannot grow.
	Blockers Problems
}

// Offer is a server type in a location.
type Offer struct {
	ServerType, Location string
}

// Choice is an offer that a pool may order.
type Choice struct {
	Offer
	Where string
}

// Ref names a resource of the project. Its Value is empty when it is unset.
type Ref struct {
	Value string
	Where string
}

// Subnet is a subnet of the pool's network. Its Range is invalid when it is unset.
type Subnet struct {
	Range netip.Prefix
	Where string
}

// Secret is text that does not print.
type Secret string

func (Secret) String() string { return "[redacted]" }

// GoString keeps %#v from printing the secret.
func (s Secret) GoString() string { return s.String() }

// MarshalText keeps encoders, and so structured logs, from printing the secret.
func (s Secret) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// Load reads src. Whatever the problems, the Config holds all that could be
// read, so that the caller can look for further mistakes before it reports them.
func Load(src Source) (*Config, Problems) {
	l := &loader{
		getenv: src.Getenv, withoutView: src.WithoutView,
		lines: map[string]int{}, cloudConfigs: map[Secret]error{},
	}
	cfg := &Config{
		Strict:          l.boolean(EnvStrict, false),
		ClusterName:     l.clusterName(),
		CreationTimeout: l.creationTimeout(),
	}
	l.access(cfg)
	defaults := l.poolDefaults()
	file := l.clusterConfig(cfg)
	cfg.MaxMonthlyCost = l.costCeiling("maxMonthlyCost", file.MaxMonthlyCost)
	for _, spec := range l.poolSpecs(src.Nodes, file) {
		cfg.Pools = append(cfg.Pools, l.pool(spec, defaults, file, cfg.ClusterName))
	}
	l.checkBounds(cfg.Pools)
	if !file.unreadable {
		l.checkExposure(cfg.Pools)
	}
	l.addLines()
	return cfg, l.problems
}

type loader struct {
	getenv      func(string) string
	withoutView bool
	problems    Problems
	// lines holds the line of each path of a YAML file.
	lines map[string]int
	// cloudConfigs remembers what was parsed, since pools often share their user data.
	cloudConfigs map[Secret]error
	// misspelt holds the paths of the keys for which an unknown key probably stands.
	misspelt []string
}

func (l *loader) fatalf(where, format string, args ...any) {
	l.problems.Addf(Fatal, where, format, args...)
}

func (l *loader) warnf(where, format string, args ...any) {
	l.problems.Addf(Warning, where, format, args...)
}

func (l *loader) noticef(where, format string, args ...any) {
	l.problems.Addf(Notice, where, format, args...)
}
