package main

import (
	"fmt"
	"runtime"
	"runtime/debug"
)

// releaseVersion is set by the linker in packaging/release.
var releaseVersion string

// versionText falls back on what the go command recorded: a tag, or a commit.
func versionText() string {
	version := releaseVersion
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		version = info.Main.Version
	}
	return fmt.Sprintf("%s (%s, %s/%s)", version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
