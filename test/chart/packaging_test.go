//go:build deploy

package chart

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const imageSource = repository + "tools/image/build.go"

// The linker ignores a -X that names no variable, so a rename would go unnoticed.
func TestReleaseBuildsPrintTheirVersion(t *testing.T) {
	const stamped = `-X (\S+)=`
	variables := captures(stamped, read(t, imageSource))
	require.Len(t, variables, 1)
	assert.Equal(t, variables, captures(stamped, read(t, repository+".goreleaser.yaml")))
	assert.Contains(t, mustRun(t, build(t, "-X "+variables[0]+"=v9.8.7"), "version"), " v9.8.7 ")
}
