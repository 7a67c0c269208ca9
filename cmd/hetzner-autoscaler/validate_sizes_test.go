package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func validateSizes(t *testing.T, keys string, flags ...string) (string, error) {
	_, e := readOnlyProject(t)
	file := filepath.Join(t.TempDir(), "config.yaml")
	require.NoError(t,
		os.WriteFile(file, []byte("imagesForArch: {amd64: 9001}\nnodeConfigs: {web: {"+keys+"}}"), 0o600))
	e["HCLOUD_CLUSTER_CONFIG_FILE"] = file
	return run(t, e, append([]string{"validate", "--nodes=0:8:cx33:fsn1:web"}, flags...)...)
}

func TestValidateShowsEachSizeWithItsPricePerCore(t *testing.T) {
	t.Parallel()
	out, err := validateSizes(t,
		"sizes: [cx53, CX43], fallbacks: [{location: nbg1}], autoFallbacks: {}, reserved: {cpu: 500m}")
	require.NoError(t, err, out)
	require.Regexp(t, `(?s)first choice cx33 in fsn1.*71\.92 EUR at max, 2\.57 EUR per allocatable core`+
		`.*size cx43 in fsn1.*65\.96 EUR at max, 2\.20 EUR per allocatable core`+
		`.*size cx53 in fsn1.*59\.98 EUR at max, 1\.93 EUR per allocatable core`+
		`.*fallback 1 cx33 in nbg1`, out)
	require.NotContains(t, out, "automatic cx43", "a size is not added again")
	require.NotContains(t, out, "239.92", "no total has eight of the largest size")
}

func TestSizeThatIsNoLargerIsAMistake(t *testing.T) {
	t.Parallel()
	for sizes, why := range map[string]string{
		"[cx43, cx23]": "sizes[1]: cx23 (2 cores, 4 GB) is smaller than the pool's own cx33 (4 cores, 8 GB)",
		"[ccx13]":      "sizes[0]: ccx13 (2 cores, 8 GB) is smaller",
		"[cpx32]":      "sizes[0]: cpx32 is no larger than the pool's own cx33",
		"[cax41]":      "sizes[0]: cax41 is arm64, and the pool's own cx33 is amd64",
		"[cx43, cx43]": "cx43 is listed twice",
		"[cx34]":       `the API lists no server type "cx34"`,
	} {
		out, err := validateSizes(t, "sizes: "+sizes)
		require.Error(t, err, sizes)
		require.Contains(t, out, why)
		require.NotContains(t, out, "needs an arm64 image", "one mistake is told once")
	}
}

func TestSizesWithoutTheExpanderGetANotice(t *testing.T) {
	t.Parallel()
	const notice = "notice: nodeConfigs.web.sizes: the sizes act as fallbacks"
	out, err := validateSizes(t, "sizes: [cx43]")
	require.NoError(t, err, out)
	require.Contains(t, out, notice)

	out, err = validateSizes(t, "sizes: [cx43]", expanderFlags(t.TempDir())...)
	require.NoError(t, err, out)
	require.NotContains(t, out, notice)
}

func TestOversizedWithoutALargerChoiceGetsANotice(t *testing.T) {
	t.Parallel()
	const notice = "the pool buys nothing larger than cx33"
	out, err := validateSizes(t, "replace: {when: [oversized]}")
	require.NoError(t, err, out)
	require.Contains(t, out, notice)

	out, err = validateSizes(t, "replace: {when: [oversized]}, sizes: [cx53]")
	require.NoError(t, err, out)
	require.NotContains(t, out, notice)
}

func TestChoiceThatTheMaxNeverAdmitsGetsANotice(t *testing.T) {
	t.Parallel()
	for bounds, notice := range map[string]string{
		"max: 3": "sizes[1]: cx53 is never bought: " +
			"in a pool with sizes it counts as 4 cx33 toward the max of 3; raise the max to 4 or more",
		"min: 3, max: 5": "sizes[1]: cx53 is never bought: " +
			"in a pool with sizes it counts as 4 cx33 toward the max of 5; raise the max to 6 or more",
		"min: 3, max: 3": "fallbacks[0]: cpx42 is never bought",
		"min: 3, max: 6": "",
		"max: 0":         "",
	} {
		_, e := readOnlyProject(t)
		configureWeb(t, e, "serverType: cx33, sizes: [cx43, cx53], fallbacks: [cpx42], "+bounds)
		out, err := run(t, e, "validate")
		require.NoError(t, err, out)
		if notice == "" {
			require.NotContains(t, out, "never bought", bounds)
		} else {
			require.Contains(t, out, notice)
		}
	}
}
