//go:build deploy

package chart

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// run returns a program's output. If it fails, the error holds all that it printed.
func run(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", cmd.Args[0], err, stdout, &stderr)
	}
	return string(stdout), nil
}

func mustRun(t *testing.T, program string, args ...string) string {
	t.Helper()
	stdout, err := run(exec.CommandContext(t.Context(), program, args...))
	require.NoError(t, err)
	return stdout
}

// build returns the path of a new hetzner-autoscaler binary.
func build(t *testing.T, ldflags string) string {
	t.Helper()
	binary := filepath.Join(t.TempDir(), "hetzner-autoscaler")
	mustRun(t, "go", "build", "-buildvcs=false", "-ldflags=-s -w "+ldflags,
		"-o", binary, repository+"cmd/hetzner-autoscaler")
	return binary
}

func writeFile(t *testing.T, path, content string) string {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func tempYAML(t *testing.T, content string) string {
	t.Helper()
	return writeFile(t, filepath.Join(t.TempDir(), "file.yaml"), content)
}
