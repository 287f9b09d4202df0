package setup

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/partylinkd/partylinkd/internal/config/tomlfile"
)

// The commands that setup writes a config for.
const (
	cabCommand    = "cab"
	bridgeCommand = "bridge"
)

// The suffixes that replace the extension of a config's path, for the files beside it.
const (
	keySuffix     = ".key.toml"
	secretSuffix  = ".secret"
	inviteSuffix  = ".invite"
	tokenSuffix   = ".token"
	historySuffix = ".history.jsonl"
	unitSuffix    = ".service"
)

// A Profile is a config file and the command that it is for.
type Profile struct{ Command, Path string }

// newProfile returns the profile at path, or at the default path of command if that is empty.
func newProfile(command, path string) (Profile, error) {
	if path == "" {
		directory, err := os.UserConfigDir()
		if err != nil {
			return Profile{}, fmt.Errorf("there is no default path for the config, so give --output: %w", err)
		}
		path = filepath.Join(directory, "partylinkd", command+".toml")
	}
	path, err := filepath.Abs(path)
	return Profile{command, path}, err
}

// FindProfile returns the existing profile at path. If path is empty, it returns the
// most recently modified of the default ones.
func FindProfile(path string) (found Profile, exists bool) {
	var latest time.Time
	for _, command := range []string{bridgeCommand, cabCommand} {
		profile, err := newProfile(command, path)
		if err != nil {
			continue
		}
		info, err := os.Stat(profile.Path)
		if err == nil && (!exists || info.ModTime().After(latest)) {
			found, exists, latest = profile, true, info.ModTime()
		}
	}
	if exists && path != "" && hasRoleKey(path) {
		found.Command = cabCommand
	}
	return found, exists
}

// hasRoleKey reports whether the config at path sets role, which only a cab has.
func hasRoleKey(path string) bool {
	table, err := tomlfile.Read(path)
	return err == nil && table.Has("role")
}

// Args returns the program's arguments that run the profile.
func (p Profile) Args() []string { return []string{p.Command, "--config", p.Path} }

// buildPath returns the path of a file beside the config.
func (p Profile) buildPath(suffix string) string { return strings.TrimSuffix(p.Path, ".toml") + suffix }

// buildName is like buildPath, relative to the config's directory.
func (p Profile) buildName(suffix string) string { return filepath.Base(p.buildPath(suffix)) }
