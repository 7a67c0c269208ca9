// Command image builds the provider's container image for amd64 and arm64, and pushes it.
// It needs no Docker daemon and no base image. Run it with make image.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

const usage = "name the image with its registry and tag: " +
	"make image IMAGE=registry.example.com/hetzner-autoscaler:v0.1.0"

var platforms = []v1.Platform{{OS: "linux", Architecture: "amd64"}, {OS: "linux", Architecture: "arm64"}}

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, usage)
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	pushed, err := publish(ctx, os.Args[1], os.Stderr)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Println(pushed)
}

// publish returns the image's name with its digest. The tag is the version that the binary reports.
func publish(ctx context.Context, image string, progress io.Writer) (string, error) {
	// Strict, or a name without a registry would go to Docker Hub.
	tag, err := name.NewTag(image, name.StrictValidation)
	if err != nil {
		return "", fmt.Errorf("%w; %s", err, usage)
	}
	// Before the builds, which take minutes.
	if err := remote.CheckPushPermission(tag, authn.DefaultKeychain, remote.DefaultTransport); err != nil {
		return "",
			fmt.Errorf("%w\nCheck the name, and log in: helm registry login %s --registry-config ~/.docker/config.json",
				err, tag.RegistryStr())
	}

	var index v1.ImageIndex = empty.Index
	for _, platform := range platforms {
		fmt.Fprintln(progress, "Building for", platform)
		built, err := build(ctx, platform, tag.TagStr())
		if err != nil {
			return "", fmt.Errorf("build for %s: %w", platform, err)
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{
			Add: built, Descriptor: v1.Descriptor{Platform: &platform},
		})
	}

	fmt.Fprintln(progress, "Pushing", tag)
	err = remote.WriteIndex(tag, index, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain))
	if err != nil {
		return "", err
	}
	digest, err := index.Digest()
	return fmt.Sprintf("%s@%s", tag, digest), err
}
