package instance

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"strconv"
	"strings"
)

const (
	maxNameLength = 63
	// A name's random part is as long as the pool's name leaves room for, within these bounds.
	minSuffixLength, maxSuffixLength = 8, 16
)

var notInHostName = regexp.MustCompile(`[^A-Za-z0-9.]|\B\.|\.\B`)

// NamePrefix returns how the names of a pool's servers begin. Installers find
// their nodes by it, so the pool's name stays whole if a host name allows.
func NamePrefix(poolName string) string {
	prefix := strings.ReplaceAll(poolName, "_", "-")
	prefix = prefix[:min(len(prefix), maxNameLength-len("-")-minSuffixLength)]
	return notInHostName.ReplaceAllString(prefix, "-") + "-"
}

func nameFrom(prefix string, suffix []byte) string {
	name := prefix + hex.EncodeToString(suffix[:maxSuffixLength/2])
	return name[:min(len(name), maxNameLength)]
}

// RandomName returns a name for a new server of the pool with a NamePrefix.
func RandomName(prefix string) string {
	random := make([]byte, maxSuffixLength/2)
	rand.Read(random)
	return nameFrom(prefix, random)
}

// ReplacementName names the nth server, from 0, that replaces an old one. Every replica arrives at the
// same name, and the API refuses one that is taken, so not even two replicas replace a server twice.
func ReplacementName(prefix string, old int64, nth int) string {
	seed := strconv.FormatInt(old, 10)
	if nth > 0 {
		seed += "-" + strconv.Itoa(nth)
	}
	sum := sha256.Sum256([]byte(seed))
	return nameFrom(prefix, sum[:])
}
