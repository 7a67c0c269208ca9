package config

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	nodesForm  = "<min>:<max>:<type>:<location>:<name>"
	nodesParts = 5
)

// nodeSpec is a pool's definition, from a --nodes flag or its entry.
type nodeSpec struct {
	name     string
	min, max int
	choice   Choice
}

func (l *loader) nodeSpecs(flags []string) []nodeSpec {
	if len(flags) > maxPools {
		l.fatalf("--nodes", "%d pools are more than the limit of %d; use fewer", len(flags), maxPools)
		return nil
	}
	var specs []nodeSpec
	taken := map[string]bool{}
	for _, flag := range flags {
		where := "--nodes=" + strings.TrimSpace(flag)
		spec, err := parseNodeSpec(flag)
		switch {
		case err != nil:
			l.fatalf(where, "%v", err)
		case taken[spec.name]:
			l.fatalf(where, "pool %q is given twice; rename or remove one", spec.name)
		default:
			taken[spec.name] = true
			spec.choice.Where = where
			specs = append(specs, spec)
		}
	}
	return specs
}

func parseNodeSpec(flag string) (nodeSpec, error) {
	parts := strings.Split(flag, ":")
	if len(parts) != nodesParts {
		return nodeSpec{}, fmt.Errorf("has %d parts, not %d; write %s", len(parts), nodesParts, nodesForm)
	}
	if !utf8.ValidString(flag) {
		return nodeSpec{}, errors.New("is not UTF-8 text; retype it")
	}
	var sizes [2]int
	for i, field := range [nodesParts]string{"min", "max", "type", "location", "name"} {
		parts[i] = strings.TrimSpace(parts[i])
		if parts[i] == "" {
			return nodeSpec{}, fmt.Errorf("the %s is empty; write %s", field, nodesForm)
		}
		if i < len(sizes) {
			size, err := strconv.ParseInt(parts[i], 10, 32) // Sizes are int32 on the wire.
			if err != nil || size < 0 {
				return nodeSpec{}, fmt.Errorf("%s %q is not a number of servers; write a whole number from 0",
					field, parts[i])
			}
			sizes[i] = int(size)
		}
	}
	spec := nodeSpec{name: parts[4], min: sizes[0], max: sizes[1], choice: Choice{Offer: offerOf(parts[2], parts[3])}}
	return spec, spec.check()
}

func (s nodeSpec) check() error {
	switch {
	case s.min > s.max:
		return fmt.Errorf("min %d is above max %d; lower min or raise max", s.min, s.max)
	case s.name == "" || strings.Contains(s.name, ":"):
		return fmt.Errorf("the name %q is empty or has a colon; rename the pool", s.name)
	case strings.Contains(s.name, "@"):
		return fmt.Errorf("the name %q has an @, which marks a fallback's node group; rename the pool", s.name)
	}
	return nil
}
