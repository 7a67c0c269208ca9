// Package chart reads the Helm chart's values as its templates do, so that
// commands can check them without Helm. test/chart holds the two together.
package chart

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
)

// Provider is what the chart would start the provider with.
type Provider struct {
	config.Source
	Expander bool
	// AutoscalerArgs are autoscaler.extraArgs, some of which the chart gives the provider too.
	AutoscalerArgs []string
}

// values are those that reach the provider.
type values struct {
	Pools               map[string]json.RawMessage
	ClusterConfig       map[string]json.RawMessage
	ClusterConfigSecret struct{ Name string }
	HCloud              map[string]json.RawMessage
	Expander            struct{ Enabled bool }
	Provider            struct {
		WatchCluster      bool
		ExtraEnv          []variable
		ExtraVolumeMounts []mount
	}
	Autoscaler struct{ ExtraArgs []string }
}

type variable struct {
	Name             string
	Value, ValueFrom json.RawMessage
}

type mount struct{ MountPath string }

// variables maps the keys under hcloud to what they set.
var variables = map[string]string{
	"endpoint":              config.EnvEndpoint,
	"clusterName":           config.EnvClusterName,
	"firewall":              config.EnvFirewall,
	"network":               config.EnvNetwork,
	"sshKey":                config.EnvSSHKey,
	"image":                 config.EnvImage,
	"publicIPv4":            config.EnvPublicIPv4,
	"publicIPv6":            config.EnvPublicIPv6,
	"serverCreationTimeout": config.EnvCreationTimeout,
	"strict":                config.EnvStrict,
}

// Read takes from getenv only what the values cannot give: the token, the way to the API, and what is in a Secret.
func Read(files Files, getenv func(string) string) (Provider, error) {
	merged, err := files.merged()
	if err != nil {
		return Provider{}, err
	}
	var v values
	v.Expander.Enabled, v.Provider.WatchCluster = true, true
	if err := json.Unmarshal(merged, &v); err != nil {
		return Provider{}, fmt.Errorf("%w; helm lint says more", err)
	}
	env, err := v.env(getenv)
	if err != nil {
		return Provider{}, err
	}
	p := Provider{Expander: v.Expander.Enabled && !v.autoscalerHas("grpc-expander-url")}
	p.AutoscalerArgs = v.Autoscaler.ExtraArgs
	p.WithoutView = !v.Provider.WatchCluster || v.autoscalerHas("kubeconfig") || v.autoscalerHas("kubernetes")
	p.Getenv = func(name string) string { return env[name] }
	if !v.configIsElsewhere() {
		env[config.EnvClusterConfig], err = v.clusterConfig()
		return p, err
	}
	if env[config.EnvClusterConfig] == "" {
		env[config.EnvClusterConfig] = getenv(config.EnvClusterConfig)
		env[config.EnvClusterConfigFile] = getenv(config.EnvClusterConfigFile)
	}
	if env[config.EnvClusterConfig]+env[config.EnvClusterConfigFile] == "" {
		return p, fmt.Errorf("the cluster config is in a Secret or a volume, which cannot be read from here; "+
			"set %s to a copy of it", config.EnvClusterConfigFile)
	}
	p.Nodes, err = v.nodes()
	return p, err
}

func (v values) env(getenv func(string) string) (map[string]string, error) {
	env := map[string]string{config.EnvStrict: "true"}
	for _, key := range slices.Sorted(maps.Keys(v.HCloud)) {
		name, known := variables[key]
		switch {
		case known:
			env[name] = text(v.HCloud[key])
		case key != "tokenSecret":
			return nil, fmt.Errorf("hcloud.%s is no value of the chart; those are tokenSecret, %s",
				key, config.Listed(lo.Keys(variables)))
		}
	}
	for _, extra := range v.Provider.ExtraEnv {
		env[extra.Name] = text(extra.Value)
		if extra.ValueFrom == nil || !slices.Contains(lo.Values(variables), extra.Name) {
			continue
		}
		if env[extra.Name] = getenv(extra.Name); env[extra.Name] == "" {
			return nil, fmt.Errorf("provider.extraEnv takes %s from the cluster; set that variable here", extra.Name)
		}
	}
	env[config.EnvToken], env[config.EnvTokenFile] = getenv(config.EnvToken), getenv(config.EnvTokenFile)
	env[config.EnvEndpoint] = cmp.Or(getenv(config.EnvEndpoint), env[config.EnvEndpoint])
	return env, nil
}

// text is a string without its quotes, and any other value as JSON writes it.
func text(value json.RawMessage) (s string) {
	if json.Unmarshal(value, &s) != nil {
		return string(value)
	}
	return s
}

func (v values) autoscalerHas(flag string) bool {
	return slices.ContainsFunc(v.Autoscaler.ExtraArgs, func(arg string) bool {
		name, _, _ := strings.Cut(arg, "=")
		return strings.ReplaceAll(name, "_", "-") == "--"+flag
	})
}

func (v values) configIsElsewhere() bool {
	namesConfig := func(extra variable) bool { return strings.HasPrefix(extra.Name, config.EnvClusterConfig) }
	coversConfig := func(m mount) bool { return strings.HasPrefix(m.MountPath, "/etc/hetzner-autoscaler/config/") }
	return v.ClusterConfigSecret.Name != "" ||
		slices.ContainsFunc(v.Provider.ExtraEnv, namesConfig) ||
		slices.ContainsFunc(v.Provider.ExtraVolumeMounts, coversConfig)
}

// clusterConfig is in base64.
func (v values) clusterConfig() (string, error) {
	if len(v.Pools) == 0 {
		return "", errors.New("the values have no pools; write them under pools, " +
			"or give a cluster config in " + config.EnvClusterConfigFile + " without --values")
	}
	pools, err := json.Marshal(v.Pools)
	if err != nil {
		return "", err
	}
	encoded, err := json.Marshal(lo.Assign(v.ClusterConfig, map[string]json.RawMessage{"nodeConfigs": pools}))
	return base64.StdEncoding.EncodeToString(encoded), err
}

// nodes returns the pools as --nodes flags, which is all that they can be beside another cluster config.
func (v values) nodes() (flags []string, err error) {
	for _, name := range slices.Sorted(maps.Keys(v.Pools)) {
		var pool struct {
			Min, Max             int
			ServerType, Location string
		}
		keys := json.NewDecoder(strings.NewReader(string(v.Pools[name])))
		if v.ClusterConfigSecret.Name != "" {
			keys.DisallowUnknownFields()
		}
		if err := keys.Decode(&pool); err != nil {
			return nil, fmt.Errorf("pools.%s: %w; beside another cluster config, "+
				"a pool has only min, max, serverType and location", name, err)
		}
		flags = append(flags, fmt.Sprintf("%d:%d:%s:%s:%s", pool.Min, pool.Max, pool.ServerType, pool.Location, name))
	}
	return flags, nil
}
