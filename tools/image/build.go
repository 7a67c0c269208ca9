package main

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

const (
	repository = "../.."
	entrypoint = "/hetzner-autoscaler"
	// user is numeric, or the kubelet cannot check runAsNonRoot.
	user = "65532:65532"
	// certificatesFile is where Go looks first.
	certificatesFile = "/etc/ssl/certs/ca-certificates.crt"
	stampVersion     = "-X github.com/hetznerautoscaler/hetzner-autoscaler/internal/version.release="
)

type file struct {
	path    string
	mode    int64
	content []byte
}

// build returns an image of three files. It needs no zone files, since the binary has them compiled in.
func build(ctx context.Context, platform v1.Platform, version string) (v1.Image, error) {
	binary, err := compile(ctx, platform, version)
	if err != nil {
		return nil, err
	}
	license, err := os.ReadFile(filepath.Join(repository, "LICENSE"))
	if err != nil {
		return nil, err
	}
	layer, err := layerOf(
		file{entrypoint, 0o755, binary},
		file{certificatesFile, 0o644, certificates()},
		file{"/LICENSE", 0o644, license},
	)
	if err != nil {
		return nil, err
	}
	scratch := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	image, err := mutate.ConfigFile(scratch, &v1.ConfigFile{
		OS:           platform.OS,
		Architecture: platform.Architecture,
		RootFS:       v1.RootFS{Type: "layers"},
		Config:       v1.Config{Entrypoint: []string{entrypoint}, User: user},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, layer)
}

func compile(ctx context.Context, platform v1.Platform, version string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "image")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	binary := filepath.Join(dir, "binary")
	// The Makefile says what the tag is for.
	cmd := exec.CommandContext(ctx, "go", "build", "-C", repository, "-tags=grpcnotrace",
		"-trimpath", "-ldflags=-s -w "+stampVersion+version, "-o", binary, "./cmd/hetzner-autoscaler")
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+platform.OS, "GOARCH="+platform.Architecture)
	if output, err := cmd.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%w\n%s", err, output)
	}
	return os.ReadFile(binary)
}

// certificates returns Mozilla's roots as PEM. The builder's own could be missing, or hold a company's.
func certificates() (text []byte) {
	for root := range bundle.Roots() {
		if root.Constraint == nil { // A file cannot say that a root is trusted only in part.
			text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return text
}

// layerOf records no time, so that one source gives one digest.
func layerOf(files ...file) (v1.Layer, error) {
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	for _, f := range files {
		header := &tar.Header{Name: f.path[1:], Mode: f.mode, Size: int64(len(f.content))}
		if err := writer.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := writer.Write(f.content); err != nil {
			return nil, err
		}
	}
	if err := writer.Close(); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive.Bytes())), nil }
	return tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
}
