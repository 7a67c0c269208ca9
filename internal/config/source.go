package config

import (
	"cmp"
	"crypto/sha256"
)

const defaultLegacyImage = "ubuntu-24.04"

// clusterFile is the cluster config in whichever form it was given.
type clusterFile struct {
	ClusterConfig
	// everyPool stands in for each nodeConfigs entry in the legacy form, and
	// when the config is unreadable, so that one mistake is reported as one.
	everyPool *NodeConfig
	// envImage serves a config that names no image at all.
	envImage   string
	unreadable bool
}

func (l *loader) clusterConfig(cfg *Config) clusterFile {
	var (
		raw   []byte
		err   error
		where string
	)
	switch encoded, path := l.env(EnvClusterConfig), l.env(EnvClusterConfigFile); {
	case encoded != "":
		where = EnvClusterConfig
		raw, err = fromBase64(encoded)
	case path != "":
		where = EnvClusterConfigFile
		raw, err = readLimited(path)
		cfg.File, cfg.FileDigest = path, sha256.Sum256(raw)
	case l.env(EnvCloudInit) != "":
		return l.legacyConfig()
	default:
		l.fatalf(EnvClusterConfigFile, "not set; set it to the path of the cluster config, or set %s or %s", EnvClusterConfig, EnvCloudInit)
		return clusterFile{everyPool: &NodeConfig{}, unreadable: true}
	}

	var file clusterFile
	if err == nil {
		err = l.decode(raw, &file.ClusterConfig)
	}
	if err != nil {
		l.fatalf(where, "%v", err)
		return clusterFile{everyPool: &NodeConfig{}, unreadable: true}
	}
	if len(file.NodeConfigs) > maxPools {
		l.fatalf("nodeConfigs", "%d pools are more than the limit of %d; use fewer", len(file.NodeConfigs), maxPools)
	}
	if !file.namesAnImage() {
		file.envImage = l.env(EnvImage)
	}
	return file
}

func (l *loader) legacyConfig() clusterFile {
	userData, err := fromBase64(l.env(EnvCloudInit))
	if err != nil {
		l.fatalf(EnvCloudInit, "%v", err)
	}
	return clusterFile{
		everyPool: &NodeConfig{CloudInit: Secret(userData)},
		envImage:  cmp.Or(l.env(EnvImage), defaultLegacyImage),
	}
}

func (c ClusterConfig) namesAnImage() bool {
	for _, entry := range c.NodeConfigs {
		if entry.ImagesForArch != (Images{}) {
			return true
		}
	}
	return c.ImagesForArch != Images{}
}

func (l *loader) costCeiling(file clusterFile) float64 {
	if file.MaxMonthlyCost == nil {
		return 0
	}
	if *file.MaxMonthlyCost <= 0 {
		l.fatalf("maxMonthlyCost", "%v is not above zero; give an amount, or remove the key for no ceiling", *file.MaxMonthlyCost)
		return 0
	}
	return *file.MaxMonthlyCost
}
