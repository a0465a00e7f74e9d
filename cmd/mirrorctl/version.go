package main

import (
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// version is the product's. A test keeps it equal to that of the npm package.
const version = "0.2.0"

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  mirrorctl version",
		Args:    operands,
		RunE: func(*cobra.Command, []string) error {
			text, commit, platform := version, buildCommit(), runtime.GOOS+"/"+runtime.GOARCH
			if commit != "" {
				text += " (commit " + commit + ")"
			}
			return a.printer().print(object{"version": version, "commit": commit, "go": runtime.Version(), "platform": platform},
				"mirrorctl %s, %s, %s\n", text, runtime.Version(), platform)
		},
	}
}

// buildCommit is empty unless the program was built in a clone.
func buildCommit() string {
	var commit, dirty string
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, s := range info.Settings {
			if s.Key == "vcs.revision" {
				commit = s.Value[:min(len(s.Value), 12)]
			} else if s.Key == "vcs.modified" && s.Value == "true" {
				dirty = "+dirty"
			}
		}
	}
	return commit + dirty
}
