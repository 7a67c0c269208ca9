//go:build deploy

package chart

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"
)

const (
	minimalValues = chart + "ci/minimal-values.yaml"
	fullValues    = chart + "ci/full-values.yaml"
	// secretValues names a Secret of the user's, which holds the example's cluster config.
	secretValues = chart + "ci/existing-secret-values.yaml"

	// Both would be numbers to YAML, wherever a template forgot to quote them.
	releaseName, namespace = "123", "456"
	// objectName is what most of the release's objects are called.
	objectName = releaseName + "-hetzner-autoscaler"
)

// manifest is one object, as YAML.
type manifest struct {
	metav1.PartialObjectMetadata
	text []byte
}

type manifests []manifest

func helmTemplate(t *testing.T, args ...string) (string, error) {
	t.Helper()
	args = append([]string{"template", releaseName, chart, "--namespace", namespace}, args...)
	return run(exec.CommandContext(t.Context(), "helm", args...))
}

// render returns the objects of a release. Later values files win.
func render(t *testing.T, valuesFiles ...string) manifests {
	t.Helper()
	stream, err := helmTemplate(t, "--values", strings.Join(valuesFiles, ","))
	require.NoError(t, err)
	return split(t, stream)
}

func split(t *testing.T, stream string) (all manifests) {
	t.Helper()
	for documents := utilyaml.NewYAMLReader(bufio.NewReader(strings.NewReader(stream))); ; {
		text, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return all
		}
		require.NoError(t, err)
		switch meta := parse[metav1.PartialObjectMetadata](t, string(text)); meta.Kind {
		case "":
		case "List":
			for _, item := range parse[metav1.List](t, string(text)).Items {
				all = append(all, split(t, string(item.Raw))...)
			}
		default:
			all = append(all, manifest{meta, text})
		}
	}
}

func (ms manifests) kinds() (kinds []string) {
	for _, m := range ms {
		kinds = append(kinds, m.Kind)
	}
	return kinds
}

// find returns the one object of a kind that has the name, or any name if it is empty.
func (ms manifests) find(t *testing.T, kind, name string) manifest {
	t.Helper()
	var found manifests
	for _, m := range ms {
		if m.Kind == kind && (name == "" || m.Name == name) {
			found = append(found, m)
		}
	}
	require.Len(t, found.kinds(), 1, "%s %q", kind, name)
	return found[0]
}

// decode is as strict as the API server: it refuses unknown and repeated
// fields, and does not take a number or a boolean for a string.
func decode[T any](t *testing.T, m manifest) (object T) {
	t.Helper()
	asJSON, err := yaml.YAMLToJSONStrict(m.text)
	require.NoError(t, err)
	decoder := json.NewDecoder(bytes.NewReader(asJSON))
	decoder.DisallowUnknownFields()
	require.NoError(t, decoder.Decode(&object), "%s %s", m.Kind, m.Name)
	return object
}
