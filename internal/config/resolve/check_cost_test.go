package resolve

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hetznerapi"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

// problemsWith returns the problems of a pool in fsn1 that hold a text.
// The pool must start when strict, with no group blocked.
func problemsWith(t *testing.T, text, topLevel, serverType, keys string) config.Problems {
	cloud := simulator.New(simulator.Options{})
	cloud.AddSampleProject()
	env := map[string]string{
		config.EnvToken: "token", config.EnvEndpoint: "http://simulator.invalid/v1",
		config.EnvStrict: "true", config.EnvImage: "ubuntu-24.04",
		config.EnvClusterConfig: base64.StdEncoding.EncodeToString(
			fmt.Appendf(nil, `{"nodeConfigs": {"web": {%s}}, %s}`, keys, topLevel)),
	}
	source := config.Source{
		Getenv: func(name string) string { return env[name] }, Nodes: []string{"0:3:" + serverType + ":fsn1:web"},
	}
	_, loaded := Load(t.Context(), source, Options{Client: hetznerapi.Options{Transport: cloud}})
	require.NoError(t, loaded.Err())
	for _, g := range loaded.Resolved.All() {
		require.NoError(t, g.Blocked)
	}
	return slices.DeleteFunc(append(loaded.Problems, loaded.Resolved.Advice...), func(p config.Problem) bool {
		return !strings.Contains(p.Error(), text)
	})
}

func TestACeilingThatBuysNoServerIsReportedAndStillStarts(t *testing.T) {
	// A month of cx33 is 8.99, and of cx23 5.99.
	for _, c := range []struct{ topLevel, keys, want string }{
		{`"maxMonthlyCost": 1.000`, "", `cannot-grow: maxMonthlyCost: ` +
			`pool "web" cannot grow: 1.00 EUR a month buys no server`},
		{"", `"maxMonthlyCost": 8.98`, "cannot-grow: nodeConfigs.web.maxMonthlyCost"},
		{"", `"maxMonthlyCost": 8.99`, ""},
		{"", `"maxMonthlyCost": 6, "fallbacks": ["cx23"]`, ""},
	} {
		problems := problemsWith(t, "maxMonthlyCost", c.topLevel, "cx33", c.keys)
		if c.want == "" {
			require.Empty(t, problems, c)
			continue
		}
		require.Len(t, problems, 1, c)
		require.Contains(t, problems[0].Labelled(true), c.want)
	}
}

func TestAPoolOfOnlyCxAndCaxTypesLearnsWhatReachesAnotherLine(t *testing.T) {
	for _, c := range []struct{ serverType, keys, want string }{
		{"cx33", "", "maxPriceFactor of 4.1 would reach cpx32"},
		{"cx33", `"autoFallbacks": {"maxPriceFactor": ` +
			`4}, "fallbacks": ["cax21"]`, "maxPriceFactor of 4.1 would reach cpx32"},
		{"cx33", `"autoFallbacks": {"maxPriceFactor": 4.1}`, ""},
		{"cx33", `"fallbacks": ["cpx32"]`, ""},
		{"cax21", `"autoFallbacks": true`, "list a fallback of the cpx line"},
		{"cpx32", "", ""},
	} {
		problems := problemsWith(t, "sell out together", "", c.serverType, c.keys)
		if c.want == "" {
			require.Empty(t, problems, c)
			continue
		}
		require.Len(t, problems, 1, c)
		require.Contains(t, problems[0].Labelled(true), "notice: ")
		require.Contains(t, problems[0].Message, c.want)
	}
}
