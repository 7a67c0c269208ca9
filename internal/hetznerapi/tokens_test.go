package hetznerapi

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
)

func TestSpareTokenIsTheLastOneThatIsTrustedToWrite(t *testing.T) {
	switchTo := func(token config.Secret) func(*tokens) { return func(ts *tokens) { ts.switchTo(token) } }
	wrote := func(token config.Secret) func(*tokens) { return func(ts *tokens) { ts.wrote(token) } }
	fallBack := func(refused, other config.Secret) func(*tokens) {
		return func(ts *tokens) { ts.fallBack(refused, other) }
	}
	for name, tc := range map[string]struct {
		from tokens
		step func(*tokens)
		want tokens
	}{
		"a rotation":                     {tokens{"a", "", ""}, switchTo("b"), tokens{"b", "a", ""}},
		"another before any write":       {tokens{"b", "a", ""}, switchTo("c"), tokens{"c", "a", ""}},
		"a rotation that is undone":      {tokens{"b", "a", ""}, switchTo("a"), tokens{"a", "", ""}},
		"a rotation from read-only":      {tokens{"b", "", "b"}, switchTo("c"), tokens{"c", "", "b"}},
		"the first write":                {tokens{"b", "a", ""}, wrote("b"), tokens{"b", "", ""}},
		"a late answer to the old one":   {tokens{"b", "a", ""}, wrote("a"), tokens{"b", "a", ""}},
		"a read-only one writes":         {tokens{"b", "a", "b"}, wrote("b"), tokens{"b", "", ""}},
		"the new one is refused":         {tokens{"b", "a", ""}, fallBack("b", "a"), tokens{"a", "", ""}},
		"a refusal that a rotation beat": {tokens{"c", "a", ""}, fallBack("b", "a"), tokens{"c", "a", ""}},
	} {
		tc.step(&tc.from)
		require.Equal(t, tc.want, tc.from, name)
	}
}
