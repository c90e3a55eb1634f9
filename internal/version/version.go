// Package version says which build of stockshard is running.
package version

import (
	"runtime/debug"
	"slices"
)

// Module returns the version of this module, which another program may have built in.
func Module() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range slices.Concat(info.Deps, []*debug.Module{&info.Main}) {
			if module.Path == "github.com/stockshard/stockshard" && module.Version != "" {
				return module.Version
			}
		}
	}
	return "(devel)"
}

// Commit returns the commit of the running program, or "" unless it was built in a checkout.
func Commit() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				return setting.Value
			}
		}
	}
	return ""
}
