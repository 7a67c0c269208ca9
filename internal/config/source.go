package config

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	"go.yaml.in/yaml/v3"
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
	case strings.HasPrefix(encoded, "{"):
		where, err = EnvClusterConfig, fmt.Errorf(
			"the value is plain JSON; encode it with base64, or put it in a file and set %s", EnvClusterConfigFile)
	case encoded != "":
		where = EnvClusterConfig
		raw, err = fromBase64(encoded)
		if err != nil && !errors.Is(err, errTooLarge) {
			err = fmt.Errorf("%w if it is JSON, or give the path of a JSON or YAML file in %s",
				err, EnvClusterConfigFile)
		}
	case path != "":
		where = EnvClusterConfigFile
		raw, err = readLimited(path, EnvClusterConfig)
		cfg.File, cfg.FileDigest = path, sha256.Sum256(raw)
	case l.env(EnvCloudInit) != "":
		return l.legacyConfig()
	default:
		where, err = EnvClusterConfigFile, fmt.Errorf(
			"not set; set it to the path of the cluster config, or set %s or %s", EnvClusterConfig, EnvCloudInit)
	}

	var file clusterFile
	var root *yaml.Node
	if err == nil {
		root, err = parse(raw, cfg.File)
	}
	if err == nil {
		err = wrongFile(root)
	}
	if err == nil {
		err = l.decode(root, &file.ClusterConfig)
	}
	if err != nil {
		l.fatalf(where, "%v", err)
		return clusterFile{everyPool: &NodeConfig{}, unreadable: true}
	}
	if !file.namesAnImage() {
		file.envImage = nameOrID(l.env(EnvImage))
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
		envImage:  cmp.Or(nameOrID(l.env(EnvImage)), defaultLegacyImage),
	}
}

func (c ClusterConfig) namesAnImage() bool {
	hasOwn := func(entry NodeConfig) bool { return entry.ImagesForArch != Images{} }
	return c.ImagesForArch != Images{} || slices.ContainsFunc(lo.Values(c.NodeConfigs), hasOwn)
}
