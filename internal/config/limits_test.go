package config_test

import (
	"flag"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
)

// numbered repeats text n times, with each § in it replaced by the count so far.
func numbered(n int, text string) string {
	var all strings.Builder
	for i := range n {
		all.WriteString(strings.ReplaceAll(text, "§", fmt.Sprint(i)))
	}
	return all.String()
}

// sample is a config file, by its name and text.
type sample struct{ name, text string }

func asJSON(text string) sample { return sample{"config.json", text} }
func asYAML(text string) sample { return sample{"config.yaml", text} }

func entries(n int, entry string) string {
	return `{"imagesForArch": {"amd64": 1}, "nodeConfigs": {` + numbered(n, `"p§": `+entry+",") + "}}"
}

// largeConfigs each have 1,000 pools with 12 fallbacks, and 8 KiB of user data.
func largeConfigs() map[string]sample {
	const script = "- [sh, -c, 'echo a: b, c: d, e']"
	fallbacks := "[" + strings.TrimSuffix(numbered(12, `{"serverType": "t§", "location": "nbg1"},`), ",") + "]"
	block := "    cloudInit: |\n      #cloud-config\n      runcmd:\n" + strings.Repeat("      "+script+"\n", 250)
	rest := "    labels: {a: b, c: d}\n    taints: [a=b:NoSchedule]\n    fallbacks: " + fallbacks + "\n"
	return map[string]sample{
		"JSON": asJSON(entries(1000, `{"cloudInit": "#cloud-config\nruncmd:\n`+strings.Repeat(script+`\n`, 250)+
			`", "labels": {"a": "b", "c": "d"}, "taints": ["a=b:NoSchedule"], "fallbacks": `+fallbacks+"}")),
		"YAML": asYAML("imagesForArch: {amd64: 1}\nnodeConfigs:\n" + numbered(1000, "  p§:\n"+block+rest)),
		"YAML anchors": asYAML("imagesForArch: {amd64: 1}\nx-pool: &pool\n" +
			block + rest + "nodeConfigs:\n" + numbered(1000, "  p§: {<<: *pool}\n")),
	}
}

func thousandFlags() []string { return strings.Fields(numbered(1000, "0:5:cx23:fsn1:p§ ")) }

var slow = flag.Bool("slow", false, "also load the largest configs, which is slow under the race detector")

func loadsMegabytes(t *testing.T) {
	t.Helper()
	if !*slow {
		t.Skip("make scenarios loads them")
	}
	t.Parallel()
}

func TestAThousandLargePoolsLoad(t *testing.T) {
	loadsMegabytes(t)
	for name, s := range largeConfigs() {
		cfg, problems := load(namedFile(t, s.name, s.text), thousandFlags()...)
		require.Empty(t, problems, name)
		require.Len(t, cfg.Pools[999].Choices, 13)
		require.Equal(t, 252, strings.Count(string(cfg.Pools[999].UserData), "\n"))
	}
}

// oversizedConfigs are keyed by the words of their refusal.
func oversizedConfigs() map[string]sample {
	bomb := []byte("x-0: &a0 {maxPods: 1}\n")
	for i := range 50 {
		bomb = fmt.Appendf(bomb, "x-%d: &a%[1]d {<<: [*a%d, *a%[2]d]}\n", i+1, i)
	}
	const top = "imagesForArch: {amd64: 1}\nnodeConfigs:\n"
	shared := func(entry string) sample {
		return asYAML("x-pool: &pool " + entry + "\n" + top + numbered(1000, "  p§: *pool\n"))
	}
	return map[string]sample{
		"exceeded max depth":                          asJSON(`{"a": ` + strings.Repeat("[", 500_000)),
		"the config has more than the limit of 70000": asJSON("{" + numbered(400_000, `"k§": 1,`) + "}"),
		"more than the limit of 70000 values":         shared("{firewalls: [" + numbered(100, "§,") + "]}"),
		"in YAML write user data as a block": asYAML(
			"k: |\n  text\na: [" + strings.Repeat("a,", 500_000) + "]"),
		"nodeConfigs: 1001 entries are more than": asJSON(entries(1001, "{}")),
		"p0.fallbacks: 101 items are more than":   asJSON(entries(1, `{"fallbacks": [`+numbered(101, "{},")+"]}")),
		"cpu: the value has 513 bytes": asJSON(
			entries(1, `{"reserved": {"cpu": `+numbered(513, "9")+"}}")),
		"the key is longer than the limit of 512":     asJSON(entries(1, `{"labels": {"`+numbered(513, "k")+`": 1}}`)),
		"more placement groups than the limit of 100": asJSON(entries(101, `{"placementGroup": "g§"}`)),
		"written out, the config is larger than":      shared("{cloudInit: " + strings.Repeat("x", 1<<20) + "}"),
		"excessive aliasing":                          asYAML(string(bomb) + top + "  Web: *a50"),
		"contains itself":                             asYAML(top + "  Web: &a {<<: *a}"),
	}
}

func TestAConfigPastALimitGetsOneShortRefusal(t *testing.T) {
	loadsMegabytes(t)
	for want, s := range oversizedConfigs() {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			_, problems := load(namedFile(t, s.name, s.text), web)
			require.Len(t, problems, 1)
			require.ErrorContains(t, problems.Err(false), want)
			require.Less(t, len(problems[0].Message), 250)
		})
	}
}

func TestAFloodOfWarningsIsCutShortAndHidesNoError(t *testing.T) {
	_, problems := load(withEntry("{"+numbered(900, `"`+strings.Repeat("k", 10)+`§": 1,`)+`"maxPods": 0}`), web)
	require.Len(t, problems, 52)
	require.Equal(t, config.Problem{
		Severity: config.Warning, Where: "and more", Message: "only the first 50 of this kind are shown",
	}, problems[50])
	require.ErrorContains(t, problems.Err(false), "leaves room for no pod")
}

func BenchmarkLoad(b *testing.B) {
	flags := thousandFlags()
	for outcome, samples := range map[string]map[string]sample{
		"loaded": largeConfigs(), "refused": oversizedConfigs(),
	} {
		for name, s := range samples {
			b.Run(outcome+"/"+name, func(b *testing.B) {
				e := namedFile(b, s.name, s.text)
				b.ReportAllocs()
				for b.Loop() {
					load(e, flags...)
				}
			})
		}
	}
}
