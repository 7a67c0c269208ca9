// Package diagram lets a test hold a state machine equal to its drawing in docs/architecture.md.
package diagram

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Edges is a set of transitions.
type Edges map[string]bool

// Add enters a transition, unless the phase stays the same.
func (e Edges) Add(from, to fmt.Stringer) {
	if from != to {
		e[fmt.Sprint(from, " --> ", to)] = true
	}
}

// Read returns the first diagram under a heading. Its start and end, [*], are named Absent.
// It is for the tests of a package in internal/fleet.
func Read(t *testing.T, heading string) Edges {
	t.Helper()
	page, err := os.ReadFile("../../../docs/architecture.md")
	require.NoError(t, err)
	_, section, found := strings.Cut(string(page), "# "+heading+"\n")
	require.True(t, found, "no heading %q", heading)

	drawing := regexp.MustCompile("(?s)stateDiagram-v2.*?```").FindString(section)
	edges := Edges{}
	for _, edge := range regexp.MustCompile(`\w+ --> \w+`).FindAllString(strings.ReplaceAll(drawing, "[*]", "Absent"),
		-1) {
		edges[edge] = true
	}
	return edges
}
