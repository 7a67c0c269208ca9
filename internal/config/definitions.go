package config

import (
	"maps"
	"math"
	"slices"

	"github.com/samber/lo"
)

// poolSpecs returns the pools of the flags in their order, then those of the file by name.
func (l *loader) poolSpecs(flags []string, file clusterFile) []nodeSpec {
	specs := l.nodeSpecs(flags)
	flagged := lo.KeyBy(specs, func(spec nodeSpec) string { return spec.name })
	for _, name := range slices.Sorted(maps.Keys(file.NodeConfigs)) {
		entry, path := file.NodeConfigs[name], "nodeConfigs."+name
		given, missing := entry.definingKeys()
		switch flag, hasFlag := flagged[name]; {
		case len(given) == 0:
		case hasFlag:
			l.warnf(path, "the pool is defined by %s, so the keys %s are ignored; "+
				"remove them, or define the pool here alone", flag.choice.Where, Listed(given))
		case len(missing) == 0:
			if spec, ok := l.definedPool(path, name, entry); ok {
				specs = append(specs, spec)
			}
		case !l.explained(path):
			l.fatalf(path, "is no pool, because it has %s but not %s; add what is missing",
				Listed(given), Listed(missing))
		}
	}
	switch {
	case len(specs) > maxPools:
		l.fatalf("nodeConfigs", "%d pools, with those of --nodes, are more than the limit of %d; use fewer",
			len(specs), maxPools)
		return nil
	case len(specs) == 0 && len(flags) == 0 && !file.unreadable && !l.explained("nodeConfigs"):
		l.noticef("--nodes", "no pools, so nothing will scale; "+
			"give a nodeConfigs entry its serverType, location and max, or add --nodes=%s", nodesForm)
	}
	return specs
}

// definingKeys returns those that the entry has, and the required ones that it lacks.
func (e NodeConfig) definingKeys() (given, missing []string) {
	isSet := map[string]bool{
		"serverType": e.ServerType != "", "location": e.Location != "", "max": e.Max != nil, "min": e.Min != nil,
	}
	given, missing = lo.FilterReject(lo.Keys(isSet), func(key string, _ int) bool { return isSet[key] })
	return given, lo.Without(missing, "min")
}

func (l *loader) definedPool(path, name string, entry NodeConfig) (spec nodeSpec, ok bool) {
	ok = true
	refuse := func(where, format string, args ...any) {
		l.fatalf(where, format, args...)
		ok = false
	}
	size := func(key string, n *int64) {
		if n != nil && (*n < 0 || *n > math.MaxInt32) { // Sizes are int32 on the wire.
			refuse(path+"."+key, "%d is not a number of servers; write a whole number from 0", *n)
		}
	}
	single := func(key, text string) {
		if !ValidLabelValue(text) {
			refuse(path+"."+key, "%s is not one name; write one such as %s, and list others under fallbacks",
				quoteShort(text, "the value"), examples[key])
		}
	}
	size("min", entry.Min)
	size("max", entry.Max)
	single("serverType", entry.ServerType)
	single("location", entry.Location)
	choice := Choice{Offer: offerOf(entry.ServerType, entry.Location), Where: path}
	spec = nodeSpec{name: name, min: int(lo.FromPtr(entry.Min)), max: int(*entry.Max), choice: choice}
	if err := spec.check(); ok && err != nil {
		refuse(path, "%v", err)
	}
	return spec, ok
}
