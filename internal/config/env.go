package config

import (
	"cmp"
	"errors"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"golang.org/x/net/http/httpguts"
)

// The environment variables. An empty one is unset.
const (
	EnvToken             = "HCLOUD_TOKEN"
	EnvTokenFile         = "HCLOUD_TOKEN_FILE"
	EnvEndpoint          = "HCLOUD_ENDPOINT"
	EnvClusterConfig     = "HCLOUD_CLUSTER_CONFIG"
	EnvClusterConfigFile = "HCLOUD_CLUSTER_CONFIG_FILE"
	EnvCloudInit         = "HCLOUD_CLOUD_INIT"
	EnvImage             = "HCLOUD_IMAGE"
	EnvFirewall          = "HCLOUD_FIREWALL"
	EnvNetwork           = "HCLOUD_NETWORK"
	EnvSSHKey            = "HCLOUD_SSH_KEY"
	EnvPublicIPv4        = "HCLOUD_PUBLIC_IPV4"
	EnvPublicIPv6        = "HCLOUD_PUBLIC_IPV6"
	EnvCreationTimeout   = "HCLOUD_SERVER_CREATION_TIMEOUT"
	EnvStrict            = "HCLOUD_STRICT"
	EnvClusterName       = "HCLOUD_CLUSTER_NAME"
	EnvStatusAddress     = "HCLOUD_STATUS_ADDRESS"
)

// The values of EnvStatusAddress. The default has the port of serve's --metrics-address.
const (
	DefaultStatusAddress = "127.0.0.1:8087"
	StatusOff            = "off"
)

// StatusAddress returns where a provider that is compiled in serves its status, or "" if it does not.
// It is no part of a Config, since no mistake in it may stop start-up.
func StatusAddress(getenv func(string) string) string {
	address := cmp.Or(strings.TrimSpace(getenv(EnvStatusAddress)), DefaultStatusAddress)
	if strings.EqualFold(address, StatusOff) {
		return ""
	}
	return address
}

// defaultCreationTimeout leaves room for a slow boot from a snapshot.
const defaultCreationTimeout = 15 * time.Minute

func (l *loader) env(name string) string {
	return strings.TrimSpace(l.getenv(name))
}

func (l *loader) boolean(name string, unset bool) bool {
	text := l.env(name)
	if text == "" {
		return unset
	}
	value, err := strconv.ParseBool(strings.ToLower(text))
	if err != nil {
		l.fatalf(name, "%s is not a boolean; write true or false", quoteShort(text, "the value"))
		return unset
	}
	return value
}

func (l *loader) clusterName() string {
	name := l.env(EnvClusterName)
	if !ValidLabelValue(name) {
		l.fatalf(EnvClusterName, "%s cannot be a server label's value; %s",
			quoteShort(name, "the name"), labelValueRule)
		return ""
	}
	return name
}

func (l *loader) creationTimeout() time.Duration {
	text := l.env(EnvCreationTimeout)
	if text == "" {
		return defaultCreationTimeout
	}
	duration := text
	if _, err := strconv.Atoi(text); err == nil {
		duration += "m"
	}
	timeout, err := time.ParseDuration(duration)
	if err != nil || timeout <= 0 {
		l.warnf(EnvCreationTimeout,
			"%s is not a positive duration, so %s applies; write whole minutes, such as 10 or 10m",
			quoteShort(text, "the value"), defaultCreationTimeout)
		return defaultCreationTimeout
	}
	return timeout
}

// access reads the endpoint and the token.
func (l *loader) access(cfg *Config) {
	var err error
	switch token, path := l.env(EnvToken), l.env(EnvTokenFile); {
	case token != "":
		cfg.Token, err = checkToken(token)
		if err != nil {
			l.fatalf(EnvToken, "%v", err)
		}
	case path != "":
		cfg.TokenFile = path
		cfg.Token, err = ReadToken(path)
		if err != nil {
			l.fatalf(EnvTokenFile, "%v", err)
		}
	default:
		l.fatalf(EnvToken, "not set; set it, or %s, to a read and write API token", EnvTokenFile)
	}

	cfg.Endpoint = cmp.Or(l.env(EnvEndpoint), hcloud.Endpoint)
	u, err := url.Parse(cfg.Endpoint)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" ||
		u.User != nil || strings.ContainsAny(cfg.Endpoint, "?#") {
		shown := quoteShort(cfg.Endpoint, "the value")
		if strings.ContainsAny(cfg.Endpoint, "@?") {
			shown = "the value" // It may hold a credential.
		}
		l.fatalf(EnvEndpoint, "%s is not an http or https URL without user, query or fragment; write it like %s",
			shown, hcloud.Endpoint)
		cfg.Token = ""
	}
}

// ReadToken reads a token file.
func ReadToken(path string) (Secret, error) {
	raw, err := readLimited(path, EnvToken)
	if err != nil {
		return "", err
	}
	text, err := toUTF8(raw)
	if err != nil {
		return "", err
	}
	return checkToken(strings.TrimSpace(string(text)))
}

func checkToken(token string) (Secret, error) {
	if token == "" {
		return "", errors.New("the file is empty; put the API token in it")
	}
	if !httpguts.ValidHeaderFieldValue(token) {
		return "", errors.New(
			"the token has a line break or control character inside it; give the token alone, on one line")
	}
	return Secret(token), nil
}

// poolDefaults returns what the variables set for every pool.
func (l *loader) poolDefaults() Pool {
	ref := func(name string) Ref { return Ref{Value: nameOrID(l.env(name)), Where: name} }
	defaults := Pool{
		Network:    ref(EnvNetwork),
		PublicIPv4: l.boolean(EnvPublicIPv4, true),
		PublicIPv6: l.boolean(EnvPublicIPv6, true),
		MaxPods:    defaultMaxPods,
	}
	if firewall := ref(EnvFirewall); firewall.Value != "" {
		defaults.Firewalls = []Ref{firewall}
	}
	if key := ref(EnvSSHKey); key.Value != "" {
		defaults.SSHKeys = []Ref{key}
	}
	return defaults
}
