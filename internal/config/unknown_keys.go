package config

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// otherNames maps what other tools call a key, in lower case, to ours.
var otherNames = map[string]string{
	"minsize": "min", "maxsize": "max", "minnodes": "min", "maxnodes": "max", "region": "location",
	"instancetype": "serverType", "type": "serverType", "userdata": "cloudInit", "cloudconfig": "cloudInit",
	"image": "imagesForArch", "images": "imagesForArch", "subnet": "subnetIPRange", "tz": "timeZone",
	"schedule": "windows", "defaultfirewall": "firewalls", "defaultfirewalls": "firewalls", "defaultnetwork": "network",
}

// homes are the places whose keys may have been written a level too high or too low.
var homes = []struct {
	place string
	keys  []string
}{
	{"under a pool in nodeConfigs", keysOf(reflect.TypeFor[NodeConfig]())},
	{"under replace", keysOf(reflect.TypeFor[ReplaceConfig]())},
	{"under scaleDown", keysOf(reflect.TypeFor[ScaleDownConfig]())},
	{"under autoFallbacks", keysOf(reflect.TypeFor[AutoFallbacksConfig]())},
	{"under reserved", keysOf(reflect.TypeFor[Reserved]())},
	{"under imagesForArch", keysOf(reflect.TypeFor[Images]())},
	{"at the top level", keysOf(reflect.TypeFor[ClusterConfig]())},
}

// unknownKey is an error if the key resembles one of ours. To ignore it could leave a server without its firewall.
func (l *loader) unknownKey(path, key string, known []string) {
	if l.problems.count(Fatal) > maxProblems {
		return // Nobody would see the advice, which is slow to find.
	}
	where, meant := join(path, key), nearestKey(key, known)
	for _, home := range homes {
		// A key that is spelt as ours elsewhere is misplaced, whatever it resembles here.
		other := nearestKey(key, home.keys)
		if other != "" && (meant == "" || strings.EqualFold(other, key)) {
			l.fatalf(where, "unknown key %q; %q belongs %s", key, other, home.place)
			return
		}
	}
	meant = cmp.Or(meant, keyWithin(key, known))
	if meant == "" {
		l.warnf(where, "unknown key %q is ignored; the keys here are %s", key, Listed(known))
		return
	}
	l.misspelt = append(l.misspelt, join(path, meant))
	l.fatalf(where, "unknown key %q; did you mean %q?", key, meant)
}

var separators = strings.NewReplacer("-", "", "_", "")

// keyWithin returns a candidate that word ends with, as in nodeTaints, or a long one that it holds, as in networkName.
func keyWithin(word string, candidates []string) string {
	const long = len("network")
	plain := strings.ToLower(separators.Replace(word))
	for _, ours := range candidates {
		endsWith := strings.HasSuffix(word, strings.ToUpper(ours[:1])+ours[1:])
		if endsWith || len(ours) >= long && strings.Contains(plain, strings.ToLower(ours)) {
			return ours
		}
	}
	return ""
}

// nearestKey returns the candidate that word most likely stands for, or "" if none is close.
func nearestKey(word string, candidates []string) (nearest string) {
	word = strings.ToLower(separators.Replace(clip(word)))
	if ours := otherNames[word]; slices.Contains(candidates, ours) {
		return ours
	}
	best := len(word)
	for _, candidate := range candidates {
		lower, allowed := strings.ToLower(candidate), max(1, len(word)/3)
		if strings.HasPrefix(word, lower[:1]) {
			allowed = max(2, allowed) // Two swapped letters count twice.
		}
		if len(word)-len(lower) > allowed {
			continue // It cannot be close, and is slow to compare.
		}
		if d := levenshtein.ComputeDistance(word, lower); d <= allowed && d < best {
			nearest, best = candidate, d
		}
	}
	return nearest
}
