package config_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
)

// cleanYAML means what clean does.
const cleanYAML = `imagesForArch:
  amd64: 9001
maxMonthlyCost: 99.5
nodeConfigs:
  Web:
    cloudInit: " #cloud-config é\r\n// secret-marker, \n"
    firewalls:
      - edge
      - 103
    labels: {Role: Edge}
    publicIPv4: false
    maxPods: 30
`

func namedFile(tb testing.TB, name, text string) env {
	path := filepath.Join(tb.TempDir(), name)
	require.NoError(tb, os.WriteFile(path, []byte(text), 0o600))
	return env{"HCLOUD_CLUSTER_CONFIG": "", "HCLOUD_CLUSTER_CONFIG_FILE": path}
}

func yamlFile(tb testing.TB, text string) env { return namedFile(tb, "config.yaml", text) }

func editedYAML(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(cleanYAML) }

func TestYAMLMeansWhatJSONDoes(t *testing.T) {
	want, _ := load(nil, web)
	for name, e := range map[string]env{
		"clean": yamlFile(t, cleanYAML),
		".YML":  namedFile(t, "CONFIG.YML", cleanYAML),
		"JSON":  yamlFile(t, clean),
		"JSON with comments and escapes": yamlFile(t, strings.NewReplacer(
			`{"Role"`, "{\n// \"old\": \"label\",\n\"Role\"", `// secret`, `\/\/ secret`, `"maxMonthlyCost"`,
			`"x-note": "\ud83d\ude80", "maxMonthlyCost"`).Replace(clean)),
		"Windows":        yamlFile(t, "\ufeff"+editedYAML("\n", "\r\n")),
		"document marks": yamlFile(t, "---\n"+cleanYAML+"---\n# nothing\n"),
		"older booleans": yamlFile(t, editedYAML("false", "No")),
		"nulls":          yamlFile(t, cleanYAML+"    taints:\n    network: ~\n    reserved: {}\n"),
		"anchors":        yamlFile(t, "x-note: hi\nlabels: &l {Role: Edge}\n"+editedYAML("{Role: Edge}", "*l")),
		"own keys win over merged ones, and earlier merged over later": yamlFile(t,
			"x-a: &a {maxPods: 30, publicIPv4: true}\nx-b: &b {<<: *a}\nx-c: &c {maxPods: 1, labels: {other: x}}\n"+
				editedYAML("maxPods: 30", "<<: [*b, *c]")),
	} {
		t.Run(name, func(t *testing.T) {
			got, problems := load(e, web)
			require.Empty(t, problems)
			got.File, got.FileDigest = "", config.Digest{}
			require.Equal(t, want, got)
		})
	}
}

func TestYAMLScalarsKeepTheirText(t *testing.T) {
	pool := webPool(t, yamlFile(t, editedYAML("{Role: Edge}",
		"{a: no, b: 1.10, c: 010, d: 2026-01-02, e: 0x1F, f: 1_000, g: True, on: 1e3, h: 'null'}")))
	require.Equal(t, map[string]string{
		"a": "no", "b": "1.10", "c": "010", "d": "2026-01-02", "e": "0x1F",
		"f": "1_000", "g": "True", "on": "1e3", "h": "null",
	}, pool.Labels)
}

func TestYAMLMistakesNameTheirLine(t *testing.T) {
	for want, text := range map[string]string{
		"nodeConfigs.Web.maxPods: line 12: must be a whole number":   editedYAML("30", "many"),
		"nodeConfigs.Web.maxPods: line 12: 0 leaves room for no pod": editedYAML("maxPods: 30", "MAXPODS: 0"),
		"nodeConfigs.Web.maxPods: line 1: 0 leaves": "x-a: &a {maxPods: 0}\n" +
			editedYAML("maxPods: 30", "<<: *a"),
		`nodeConfigs.Web: line 5: the key "maxPods" is given twice`: cleanYAML + "    maxPods: 31\n",
		"nodeConfigs.Web.firewalls[1]: line 9: must be a name":      editedYAML("103", "[103]"),
		"serverLabels.a.b: line 15: pool": cleanYAML +
			"    serverLabels:\n      a: ok\n      a.b: not ok\n",
		`line 7: unknown key "firewall"; did`:                    editedYAML("firewalls:", "firewall: &f"),
		`line 3: unknown key "maxMonthCost"; did`:                editedYAML("maxMonthlyCost:", "maxMonthCost: &c"),
		"at or after line 12: found character that cannot start": editedYAML("30", "@"+secret),
		"line 13: a second document begins":                      cleanYAML + "---\n" + cleanYAML,
		"line 12: a tag, which starts with !, means nothing":     editedYAML("30", "!include "+secret),
		"line 10: a key must be text": editedYAML("{Role: Edge}",
			"{{ .Values.labels }}"),
		"line 5: map merge requires map":       cleanYAML + "    <<: defaults\n",
		"the config must be a YAML mapping":    secret,
		"the config is empty; it must be YAML": "# nothing\n",
	} {
		t.Run(want, func(t *testing.T) {
			_, problems := load(yamlFile(t, text), web)
			require.Len(t, problems, 1)
			require.ErrorContains(t, problems[0], want)
			require.NotContains(t, problems[0].Error(), secret)
		})
	}
}

func FuzzYAMLConfig(f *testing.F) {
	f.Add(cleanYAML)
	f.Add("x-a: &a\n  cloudInit: |\n    #cloud-config\n    a: [b]\n  taints: " +
		"[a=b:NoSchedule]\nnodeConfigs: {Web: {<<: [*a], maxPods: !!binary MQ==}}")
	f.Add("&a {<<: *a, ? [b] : c}\n---\n")
	e := yamlFile(f, "")
	f.Fuzz(func(t *testing.T, text string) {
		require.NoError(t, os.WriteFile(e["HCLOUD_CLUSTER_CONFIG_FILE"], []byte(text), 0o600))
		cfg, problems := load(e, web)
		for _, p := range problems {
			require.NotEmpty(t, p.Message)
		}
		if len(problems) == 0 {
			require.NotEmpty(t, cfg.Pools[0].UserData)
			require.Positive(t, cfg.Pools[0].MaxPods)
		}
	})
}
