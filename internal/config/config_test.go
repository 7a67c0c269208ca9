package config_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
)

const (
	secret = "secret-marker"
	web    = "0:5:cx23:fsn1:Web"

	clean = `{
  "imagesForArch": {"amd64": "9001"},
  "maxMonthlyCost": 99.5,
  "nodeConfigs": {
    "Web": {
      "cloudInit": " #cloud-config é\r\n// secret-marker, \n",
      "firewalls": ["edge", "103"],
      "labels": {"Role": "Edge"},
      "publicIPv4": false,
      "maxPods": 30
    }
  }
}`
)

type env map[string]string

func encode(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func load(e env, nodes ...string) (*config.Config, config.Problems) {
	all := env{"HCLOUD_TOKEN": "token", "HCLOUD_FIREWALL": "cluster", "HCLOUD_CLUSTER_CONFIG": encode(clean)}
	maps.Copy(all, e)
	return config.Load(config.Source{Getenv: func(name string) string { return all[name] }, Nodes: nodes})
}

// withEntry gives the entry user data if it has none.
func withEntry(entry string) env {
	if rest, ok := strings.CutPrefix(entry, "{"); ok && !strings.Contains(entry, "cloudInit") {
		entry = `{"cloudInit": "join", ` + rest
	}
	return env{
		"HCLOUD_CLUSTER_CONFIG": encode(`{"imagesForArch": {"amd64": "9001"}, "nodeConfigs": {"Web": ` + entry + `}}`),
	}
}

func file(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestConfigAsPeopleWriteItMeansTheSame(t *testing.T) {
	want, problems := load(nil, web)
	require.Empty(t, problems)
	require.EqualValues(t, " #cloud-config é\r\n// secret-marker, \n", want.Pools[0].UserData)
	require.Equal(t, map[string]string{"Role": "Edge"}, want.Pools[0].Labels)

	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	replaced := func(pairs ...string) string {
		text := strings.NewReplacer(pairs...).Replace(clean)
		require.NotEqual(t, clean, text)
		return text
	}
	for name, text := range map[string]string{
		"key case":         replaced("nodeConfigs", "NODECONFIGS", "cloudInit", "CloudInit", "amd64", "AMD64"),
		"ids as numbers":   replaced(`"9001"`, "9001", `"103"`, "103"),
		"floats":           replaced(`"9001"`, "9.001e+03", "30\n", "30.0\n"),
		"quoted scalars":   replaced("99.5", `" 99.5"`, "false", `"False "`, "30", `"30"`),
		"padded names":     replaced(`"edge"`, `" edge\t"`, `"9001"`, `"9001\n"`, `"Web"`, `"Web "`),
		"comments, commas": replaced(`"103"]`, `"103", /* db */]`, "30\n", "30, // per node\n") + " // the end",
		"nulls and empties": replaced(`"maxPods"`,
			`"taints": null, "fallbacks": [], "sshKeys": [""], "network": "", "reserved": {"cpu": null},
			"serverLabels": [], "placementGroups": {}, "publicIPv6": "", "imagesForArch": {"amd64": ""}, "maxPods"`),
		"byte-order mark": "\ufeff" + clean,
		"CRLF":            replaced("\n", "\r\n"),
		"UTF-16":          utf16,
	} {
		t.Run(name, func(t *testing.T) {
			wrapped := regexp.MustCompile(".{60}").ReplaceAllString(encode(text), "$0\r\n  ")
			for _, e := range []env{{"HCLOUD_CLUSTER_CONFIG": wrapped}, {
				"HCLOUD_CLUSTER_CONFIG": " ", "HCLOUD_CLUSTER_CONFIG_FILE": file(t, text),
			}} {
				got, problems := load(e, web)
				require.Empty(t, problems)
				got.File, got.FileDigest = "", config.Digest{}
				require.Equal(t, want, got)
			}
		})
	}
}

func TestVariablesAreTrimmedAndHaveDefaults(t *testing.T) {
	cfg, _ := load(nil, web)
	require.Equal(t, "https://api.hetzner.cloud/v1", cfg.Endpoint)
	require.Equal(t, 15*time.Minute, cfg.CreationTimeout)
	require.True(t, cfg.Pools[0].PublicIPv6)

	for _, timeout := range []string{" 10\n", "10m", "600s"} {
		cfg, problems := load(env{
			"HCLOUD_TOKEN": " token\n", "HCLOUD_PUBLIC_IPV6": " FALSE ",
			"HCLOUD_NETWORK": "k8s\r\n", "HCLOUD_SERVER_CREATION_TIMEOUT": timeout,
		}, " 0 : 5 : CX23 : FSN1 : Web ")
		require.Empty(t, problems)
		require.EqualValues(t, "token", cfg.Token)
		require.Equal(t, 10*time.Minute, cfg.CreationTimeout)
		pool := cfg.Pools[0]
		require.Equal(t, "Web 0 5 {cx23 fsn1} k8s false", fmt.Sprint(pool.Name, " ", pool.Min,
			pool.Max, pool.Choices[0].Offer, " ", pool.Network.Value, " ", pool.PublicIPv6))
	}
}

func TestEarlierSourcesWin(t *testing.T) {
	e := env{
		"HCLOUD_TOKEN_FILE":          file(t, "from-file"),
		"HCLOUD_CLUSTER_CONFIG_FILE": file(t, `{"nodeConfigs": {"Web": {"cloudInit": "from-file"}}}`),
		"HCLOUD_CLOUD_INIT":          encode("legacy"), "HCLOUD_IMAGE": "debian-12",
	}
	summary := func() string {
		cfg, problems := load(e, web)
		require.Empty(t, problems)
		pool := cfg.Pools[0]
		return strings.Join([]string{
			string(cfg.Token), strings.Fields(string(pool.UserData))[0], pool.AMD64.Value, pool.ARM64.Value,
		}, ",")
	}
	require.Equal(t, "token,#cloud-config,9001,", summary(), "HCLOUD_IMAGE does not fill in for one architecture")
	e["HCLOUD_TOKEN"], e["HCLOUD_CLUSTER_CONFIG"] = "", ""
	require.Equal(t, "from-file,from-file,debian-12,debian-12", summary())
	e["HCLOUD_CLUSTER_CONFIG_FILE"], e["HCLOUD_IMAGE"] = "", ""
	require.Equal(t, "from-file,legacy,ubuntu-24.04,ubuntu-24.04", summary())
}

func TestOurLabelsWinOverServerLabels(t *testing.T) {
	e := withEntry(`{"serverLabels": {"hcloud/node-group": "other", "hcloud/cluster": ` +
		`"other", "hcloud/user-data-hash": "v1-0", "hcloud/replaces": 1, "team": null}}`)
	e["HCLOUD_CLUSTER_NAME"] = "prod"
	cfg, problems := load(e, web)
	require.Empty(t, problems)
	require.Equal(t, map[string]string{
		"hcloud/node-group": "Web", "hcloud/cluster": "prod",
		"hcloud/user-data-hash": cfg.Pools[0].UserDataHash, "team": "",
	}, cfg.Pools[0].ServerLabels)
}

func TestEachMistakeGetsItsOutcomeAndNamesItsCause(t *testing.T) {
	raw := func(text string) env { return env{"HCLOUD_CLUSTER_CONFIG": encode(text)} }
	longSecret := strings.Repeat(secret, 5)
	for want, e := range map[string]env{
		"error: HCLOUD_TOKEN: not set":                    {"HCLOUD_TOKEN": ""},
		"error: HCLOUD_TOKEN: the token has a line break": {"HCLOUD_TOKEN": secret + "\n" + secret},
		"error: HCLOUD_TOKEN_FILE: the file is empty": {
			"HCLOUD_TOKEN": "", "HCLOUD_TOKEN_FILE": file(t, "\n"),
		},
		`error: HCLOUD_ENDPOINT: "proxy:8080" is not an http`: {"HCLOUD_ENDPOINT": "proxy:8080"},
		"error: HCLOUD_ENDPOINT: the value is not an http": {
			"HCLOUD_ENDPOINT": "https://me:" + secret + "@proxy/v1",
		},
		`error: HCLOUD_STRICT: "yes" is not a boolean`: {"HCLOUD_STRICT": "yes"},
		`error: HCLOUD_CLUSTER_NAME: "a,b" cannot be`:  {"HCLOUD_CLUSTER_NAME": "a,b"},
		"error: HCLOUD_CLUSTER_CONFIG_FILE: not set":   {"HCLOUD_CLUSTER_CONFIG": ""},
		"error: HCLOUD_CLUSTER_CONFIG_FILE: cannot open the file: no such": {
			"HCLOUD_CLUSTER_CONFIG": "", "HCLOUD_CLUSTER_CONFIG_FILE": "absent.json",
		},
		"file is larger than 16 MiB": {
			"HCLOUD_CLUSTER_CONFIG": "", "HCLOUD_CLUSTER_CONFIG_FILE": file(t, clean+strings.Repeat(" ", 16<<20)),
		},
		"error: HCLOUD_CLUSTER_CONFIG: illegal base64 data at input": {"HCLOUD_CLUSTER_CONFIG": "a: " + secret},
		"path of a JSON or YAML file in HCLOUD_CLUSTER_CONFIG_FILE": {
			"HCLOUD_CLUSTER_CONFIG": "/etc/cluster-config.yaml",
		},
		"error: HCLOUD_CLUSTER_CONFIG: the value is plain JSON": {"HCLOUD_CLUSTER_CONFIG": clean},
		"error: HCLOUD_CLUSTER_CONFIG: the config is not JSON":  raw(encode(clean)),
		"error: HCLOUD_CLUSTER_CONFIG_FILE: the config is not JSON": {
			"HCLOUD_CLUSTER_CONFIG": "", "HCLOUD_CLUSTER_CONFIG_FILE": file(t, cleanYAML),
		},
		"takes a path, and the content itself goes in HCLOUD_TOKEN": {
			"HCLOUD_TOKEN": "", "HCLOUD_TOKEN_FILE": secret,
		},
		"and the content itself goes in HCLOUD_CLUSTER_CONFIG": {
			"HCLOUD_CLUSTER_CONFIG": "", "HCLOUD_CLUSTER_CONFIG_FILE": clean + encode(clean),
		},
		"error: HCLOUD_ENDPOINT: the value is not an http or": {"HCLOUD_ENDPOINT": longSecret},
		"error: HCLOUD_STRICT: the value is not a boolean":    {"HCLOUD_STRICT": longSecret},
		"error: HCLOUD_CLUSTER_NAME: the name cannot be":      {"HCLOUD_CLUSTER_NAME": longSecret},
		"warning: HCLOUD_SERVER_CREATION_TIMEOUT: the value is": {
			"HCLOUD_SERVER_CREATION_TIMEOUT": longSecret,
		},
		"error: HCLOUD_CLOUD_INIT: illegal base64": {
			"HCLOUD_CLUSTER_CONFIG": "", "HCLOUD_CLOUD_INIT": "#cloud-config " + secret,
		},
		`warning: HCLOUD_SERVER_CREATION_TIMEOUT: "soon"`: {"HCLOUD_SERVER_CREATION_TIMEOUT": "soon"},
		`warning: HCLOUD_SERVER_CREATION_TIMEOUT: "0"`:    {"HCLOUD_SERVER_CREATION_TIMEOUT": "0"},

		"error: HCLOUD_CLUSTER_CONFIG: line 2, column 30: " +
			"invalid character": raw("{\n  \"cloudInit\": \"" + secret + "\n\"}"),
		"error: HCLOUD_CLUSTER_CONFIG: line 1, column 9: invalid character": raw(`{"a": 1 "b": 2}`),
		"line 2, column 7: the text is not UTF-8":                           raw("{\n\"a\": \"\xe9\"}"),
		"the config is empty":                                               raw("\r\n"),
		"is not JSON that starts with {":                                    raw(`"` + secret + `"`),
		`error: maxMonthlyCost: must be a number such as 99.5, not "99,50"`: raw(
			strings.Replace(clean, "99.5", `"99,50"`, 1)),
		`error: maxMonthlyCost: must be a number such as 99.5, not "NaN"`: raw(
			strings.Replace(clean, "99.5", `"NaN"`, 1)),
		"error: maxMonthlyCost: 0 is not above zero": raw(
			strings.Replace(clean, "99.5", "0", 1)),
		`nodeConfigs has no entry "Web"; add one, or name the pool after one it has: web`: raw(
			strings.Replace(clean, "Web", "web", 1)),
		`cannot-grow: imagesForArch: pool "Web" cannot grow: it has no image`: raw(
			`{"nodeConfigs": {"Web": {"cloudInit": "join"}}}`),

		"error: nodeConfigs.Web: must be an object with the keys": withEntry(`"` + secret + `"`),
		"error: nodeConfigs.Web.cloudInit: must be text (in YAML, indented below": withEntry(
			`{"cloudInit": ["` + secret + `"]}`),
		"error: nodeConfigs.Web.firewalls: " +
			"must be a list of names or ids": withEntry(`{"firewalls": "edge, db"}`),
		"error: nodeConfigs.Web.firewalls[1]: " +
			"must be a name or an id, not a list": withEntry(`{"firewalls": [1, [2]]}`),
		"error: nodeConfigs.Web.labels.gpu: " +
			"must be text, not a list": withEntry(`{"labels": {"gpu": [1]}}`),
		`taints[0]: must be an object with the keys effect, key, value, or "role`: withEntry(
			`{"taints": ["a=` + secret + `"]}`),
		`"role=edge:NoSchedule", not this text`: withEntry(
			`{"taints": ["a=b:NoSchedule,c=d:NoSchedule"]}`),
		`warning: nodeConfigs.Web.omitLabels[0]: ` +
			`"zone" is not a built-in label`: withEntry(`{"omitLabels": ["zone"]}`),
		`error: nodeConfigs.Web.publicIPv4: ` +
			`must be true or false, not "nein"`: withEntry(`{"publicIPv4": "nein"}`),
		"error: nodeConfigs.Web.maxPods: 0 leaves room for no pod": withEntry(`{"maxPods": 0}`),
		`error: nodeConfigs.Web.reserved.memory: "1 GB" is not a quantity`: withEntry(
			`{"reserved": {"memory": "1 GB"}}`),
		`error: nodeConfigs.Web.reserved.cpu: ` +
			`"-1" is not a quantity`: withEntry(`{"reserved": {"cpu": -1}}`),
		`error: nodeConfigs.Web.reserved.cpu: "1e-999999999" is not a quantity`: withEntry(
			`{"reserved": {"cpu": "1e-999999999"}}`),
		`error: nodeConfigs.Web.subnetIPRange: "10.0.1.0" is not an IP range`: withEntry(
			`{"subnetIPRange": "10.0.1.0"}`),
		"error: nodeConfigs.Web.fallbacks: must be a list such as": withEntry(
			`{"fallbacks": {"location": "nbg1"}}`),
		"error: nodeConfigs.Web.fallbacks[0]: cx23 in fsn1 is already a choice": withEntry(
			`{"fallbacks": [{"location": "FSN1"}]}`),
		"warning: nodeConfigs.Web.subnetIPRange: 10.0.1.0/24 is ignored without a": withEntry(
			`{"subnetIPRange": "10.0.1.0/24"}`),
		`error: nodeConfigs.Web.taints[0].effect: "noschedule" keeps no pod away`: withEntry(
			`{"taints": [{"key": "a", "effect": "noschedule"}]}`),
		"error: nodeConfigs.Web.taints[0]: has no key": withEntry(
			`{"taints": [{"effect": "NoSchedule"}]}`),
		`unknown key "firewall"; did you mean "firewalls"?`: withEntry(`{"firewall": "edge"}`),
		`unknown key "price" is ignored; the keys here are location, serverType`: withEntry(
			`{"fallbacks": [{"price": 5, "location": "nbg1"}]}`),
		`fallbacks[0].type: unknown key "type"; did you mean "serverType"?`: withEntry(
			`{"fallbacks": [{"type": "cx33"}]}`),
		"error: nodeConfigs.Web.fallbacks[0]: must be one server type, one location": withEntry(
			`{"fallbacks": ["cx33 in nbg1"]}`),
		`unknown key "cloud-init"; did you mean "cloudInit"?`: raw(
			strings.Replace(clean, "cloudInit", "cloud-init", 1)),
		`unknown key "whenn"; did you mean "when"?`: withEntry(
			`{"replace": {"whenn": ["image"]}}`),
		"error: imagesForArch: must be an object with the keys": raw(
			strings.Replace(clean, `{"amd64": "9001"}`, "9001", 1)),
		"error: nodeConfigs: must be an object with an entry for each": raw(
			`{"nodeConfigs": [{"name": "Web"}]}`),
		"error: nodeConfigs.Web.sizes[0]: cx23 is the pool's own type": withEntry(`{"sizes": ["CX23"]}`),
		"error: nodeConfigs.Web.sizes[1]: cx43 is listed twice": withEntry(
			`{"sizes": ["cx43", "CX43"]}`),
		"error: nodeConfigs.Web.sizes[0]: cx43 in fsn1 is also a fallback": withEntry(
			`{"sizes": ["cx43"], "fallbacks": ["cx43"]}`),
		"error: nodeConfigs.Web.primaryIPs: publicIPv4 is false": withEntry(
			`{"primaryIPs": "a=b", "publicIPv4": false}`),
		`error: nodeConfigs.Web.primaryIPs: "role: egress" is not a label`: withEntry(
			`{"primaryIPs": "role: egress"}`),
		`error: nodeConfigs.Web.primaryIPs: ` +
			`"false" is not a label`: withEntry(`{"primaryIPs": false}`),
		`error: nodeConfigs.Web.primaryIPs: ` +
			`"47, 11" is not a label`: withEntry(`{"primaryIPs": "47, 11"}`),
		`unknown key "keepPaidHour"; "keepPaidHour" belongs under scaleDown`: withEntry(
			`{"keepPaidHour": true}`),
		`unknown key "maxAge"; "maxAge" belongs under replace`: withEntry(`{"maxAge": "30d"}`),
		"error: nodeConfigs.Web.maxMonthlyCost: " +
			"-1 is not above zero": withEntry(`{"maxMonthlyCost": -1}`),
		"error: nodeConfigs.Web.autoFallbacks: " +
			"must be true, false, or an object": withEntry(`{"autoFallbacks": ["nbg1"]}`),
		"error: nodeConfigs.Web.autoFallbacks.maxPriceFactor: 0 is not above zero": withEntry(
			`{"autoFallbacks": {"maxPriceFactor": 0}}`),
		`error: nodeConfigs.Web: the key "firewalls" is given twice`: withEntry(
			`{"firewalls": [1], "firewalls": [2]}`),
		"error: nodeConfigs.Web.maxPods: is given twice": withEntry(
			`{"maxPods": 1, "MaxPods": 2}`),
	} {
		t.Run(want, func(t *testing.T) {
			_, problems := load(e, web)
			require.Len(t, problems, 1, "one mistake is one problem")
			require.Contains(t, problems[0].Labelled(false), want)
			require.NotContains(t, problems[0].Error(), secret)
			require.Equal(t, problems[0].Severity == config.Fatal, problems.Err(false) != nil)
			require.Equal(t, problems[0].Severity != config.CannotGrow, problems.Err(true) != nil)
		})
	}
}

func TestMalformedNodesFlagsStopStartUp(t *testing.T) {
	for want, nodes := range map[string][]string{
		"has 3 parts, not 5":       {"1:5:Web"},
		"has 6 parts, not 5":       {web + ":x"},
		"the location is empty":    {"1:5:cx23::Web"},
		`min "-1" is not a number`: {"-1:5:cx23:fsn1:Web"},
		`max "3000000000" is not`:  {"1:3000000000:cx23:fsn1:Web"},
		"min 5 is above max 3":     {"5:3:cx23:fsn1:Web"},
		"has an @":                 {web + "@cx33-fsn1"},
		"is not UTF-8":             {web + "\xff"},
		`"Web" is given twice`:     {web, "0:1:cx33:nbg1:Web"},
		"1001 pools are more than": make([]string, 1001),
	} {
		_, problems := load(nil, nodes...)
		require.ErrorContains(t, problems.Err(false), want)
	}
	for _, nodes := range [][]string{nil, {"0:0:cx23:fsn1:Web"}} {
		_, problems := load(nil, nodes...)
		require.NoError(t, problems.Err(true))
	}
}

func TestPrintingAConfigShowsNoSecret(t *testing.T) {
	cfg, _ := load(env{"HCLOUD_TOKEN": secret}, web)
	encoded, err := json.Marshal(cfg)
	require.NoError(t, err)
	require.NotContains(t, fmt.Sprintf("%v %+v %#v %#v %s", cfg, cfg.Pools[0], cfg, cfg.Pools[0], encoded), secret)
}
