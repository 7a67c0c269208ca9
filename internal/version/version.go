// Package version tells which release of this module is running.
package version

import "runtime/debug"

const module = "github.com/hetznerautoscaler/hetzner-autoscaler"

// release is set by the linker in release builds.
var release string

// String returns the release, or else the version that the go command recorded
// for this module, be it the main one or compiled into cluster-autoscaler.
func String() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append(info.Deps, &info.Main) {
			if m.Path == module && m.Replace == nil && m.Version != "" {
				return m.Version
			}
		}
	}
	return "(devel)"
}
