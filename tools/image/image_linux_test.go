package main

import (
	"archive/tar"
	"crypto/x509"
	"debug/elf"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var account = &authn.Basic{Username: "ops", Password: "right"}

// startRegistry returns the address of a registry on loopback, and logs in to it with a password.
func startRegistry(t *testing.T, password string) string {
	images := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if username, password, _ := r.BasicAuth(); username != account.Username || password != account.Password {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		images.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)

	address, dir := server.Listener.Addr().String(), t.TempDir()
	login := fmt.Appendf(nil, `{"auths": {%q: {"username": %q, "password": %q}}}`, address, account.Username, password)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "config.json"), login, 0o600))
	t.Setenv("DOCKER_CONFIG", dir)
	return address
}

func TestPushedImageRunsOnEachArchitecture(t *testing.T) {
	pushed, err := publish(t.Context(), startRegistry(t, account.Password)+"/hetzner-autoscaler:v9.8.7", io.Discard)
	require.NoError(t, err)
	reference, err := name.NewDigest(pushed)
	require.NoError(t, err)

	for arch, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
		platform := v1.Platform{OS: "linux", Architecture: arch}
		image, err := remote.Image(reference, remote.WithPlatform(platform), remote.WithAuth(account))
		require.NoError(t, err)
		require.NoError(t, validate.Image(image))
		config, err := image.ConfigFile()
		require.NoError(t, err)
		assert.Equal(t, &platform, config.Platform())
		assert.Equal(t, v1.Config{Entrypoint: []string{"/hetzner-autoscaler"}, User: "65532:65532"}, config.Config)

		root := unpack(t, image)
		binary, err := elf.Open(root + entrypoint)
		require.NoError(t, err)
		assert.Equal(t, machine, binary.Machine)
		require.NoError(t, binary.Close())
		assert.Contains(t, authorities(t, root), "ISRG Root X1")
		if arch != runtime.GOARCH {
			continue
		}

		assert.Contains(t, runIn(t, root, "version"), " v9.8.7 ")
		pools := `{imagesForArch: {amd64: ubuntu-24.04}, nodeConfigs: {web: {serverType: cx23, location: fsn1, max: 1,
			replace: {when: [image], windows: ["Sat 02:00-04:00"], timeZone: Europe/Berlin}}}}`
		require.NoError(t, os.WriteFile(root+"/config.yaml", []byte(pools), 0o600))
		runIn(t, root, "validate", "--offline")
	}
}

func TestMistakesAreFoundBeforeTheBuilds(t *testing.T) {
	address := startRegistry(t, "wrong")
	for image, want := range map[string]string{
		"":                                 usage,
		address + "/hetzner-autoscaler":    usage,
		address + "/hetzner-autoscaler:v1": "log in: helm registry login " + address,
	} {
		var progress strings.Builder
		_, err := publish(t.Context(), image, &progress)
		require.ErrorContains(t, err, want, image)
		assert.Empty(t, progress.String(), image)
	}
}

func unpack(t *testing.T, image v1.Image) (root string) {
	root = t.TempDir()
	files := mutate.Extract(image)
	defer files.Close()
	for archive := tar.NewReader(files); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return root
		}
		require.NoError(t, err)
		assert.Equal(t, header.Mode>>6&0o5, header.Mode&0o7, "any user may read and run %s as root may", header.Name)
		content, err := io.ReadAll(archive)
		require.NoError(t, err)
		path := filepath.Join(root, header.Name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(t, os.WriteFile(path, content, header.FileInfo().Mode()))
	}
}

func authorities(t *testing.T, root string) (names []string) {
	text, err := os.ReadFile(root + "/etc/ssl/certs/ca-certificates.crt")
	require.NoError(t, err)
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		certificate, err := x509.ParseCertificate(block.Bytes)
		require.NoError(t, err)
		names = append(names, certificate.Subject.CommonName)
	}
	return names
}

// runIn runs the image's binary as a container would: as its user, and with its files alone. It has no network.
func runIn(t *testing.T, root string, args ...string) string {
	cmd := exec.CommandContext(t.Context(), entrypoint, args...)
	cmd.Dir, cmd.Env = "/", []string{"HCLOUD_CLUSTER_CONFIG_FILE=/config.yaml", "HCLOUD_ENDPOINT=http://127.0.0.1/v1"}
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Chroot:      root,
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: 65532, HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: 65532, HostID: os.Getgid(), Size: 1}},
	}
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
	return string(output)
}
