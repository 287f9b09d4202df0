package tunnel

import (
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"

	"github.com/partylinkd/partylinkd/internal/statefile"
	"github.com/partylinkd/partylinkd/wire/diag"
)

const (
	stateVersion = 1
	// maxStateFiles bounds the endpoints that share a state directory at one time.
	maxStateFiles = 64
)

// siteState is the content of a state file.
type siteState struct {
	Version  int        `json:"version"`
	Site     SiteID     `json:"site_id"`
	Instance InstanceID `json:"instance_id"` // of the process that wrote the file
	// HardwareAddrs are the MAC addresses of the host on which it was written.
	HardwareAddrs []string `json:"hardware_addresses"`
}

// isFromOtherHost reports whether the state was written on a host that has no MAC
// address in hardwareAddrs, as on a cloned disk. Its instance may still be running there.
func (s siteState) isFromOtherHost(hardwareAddrs []string) bool {
	isLocal := func(addr string) bool { return slices.Contains(hardwareAddrs, addr) }
	return len(hardwareAddrs) > 0 && len(s.HardwareAddrs) > 0 && !slices.ContainsFunc(s.HardwareAddrs, isLocal)
}

// A stateFile is locked for as long as its endpoint is open, so the instance that
// the next holder finds in it has stopped.
type stateFile struct {
	path string
	lock *flock.Flock
}

// lockStateFile locks the first state file in dir that no other endpoint holds.
func lockStateFile(dir string) (*stateFile, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	for index := range maxStateFiles {
		base := filepath.Join(dir, fmt.Sprint("site-", index+1))
		lock := flock.New(base + ".lock")
		locked, err := lock.TryLock()
		if err != nil {
			return nil, err
		}
		if locked {
			return &stateFile{base + ".json", lock}, nil
		}
	}
	return nil, fmt.Errorf("all %d site state files in %s are locked", maxStateFiles, dir)
}

var errStateVersion = errors.New("unsupported site state version")

func parseState(data []byte) (siteState, error) {
	var header struct {
		Version int `json:"version"`
	}
	if err := json.Unmarshal(data, &header); err != nil {
		return siteState{}, err
	}
	if header.Version > stateVersion {
		return siteState{}, fmt.Errorf("%w %d, expected %d", errStateVersion, header.Version, stateVersion)
	}
	var state siteState
	if err := json.Unmarshal(data, &state); err != nil {
		return siteState{}, err
	}
	if state.Version != stateVersion || state.Site == 0 {
		return siteState{}, errors.New("version or site_id is missing")
	}
	return state, nil
}

func (f *stateFile) read() (siteState, error) {
	data, err := os.ReadFile(f.path)
	if err != nil {
		return siteState{}, err
	}
	return parseState(data)
}

// loadState locks a state file in config.StateDir, and takes the site ID and the
// predecessor from it. On any failure the endpoint keeps its random site ID.
func (e *Endpoint) loadState(config Config) {
	if config.StateDir == "" {
		return
	}
	file, err := lockStateFile(config.StateDir)
	if err != nil {
		e.warnStateNotSaved(err)
		return
	}
	state, err := file.read()
	switch {
	case errors.Is(err, errStateVersion):
		e.log.Warn().Err(err).Str("file", file.path).Msg("a later release wrote the site ID; using a temporary one")
		file.lock.Close()
		return
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		e.log.Warn().Err(err).Str("file", file.path).Msg("cannot read the site ID; generating a new one")
	case state.isFromOtherHost(config.HardwareAddrs):
		e.log.Info().Str("file", file.path).Msg("the site ID was copied from another host; generating a new one")
	default:
		e.self.Site, e.self.Predecessor = state.Site, state.Instance
	}
	e.stateFile = file
}

// saveState records this instance for its successor.
func (e *Endpoint) saveState(config Config) {
	if e.stateFile == nil {
		return
	}
	data, err := json.Marshal(siteState{stateVersion, e.self.Site, e.self.ID, config.HardwareAddrs})
	if err == nil {
		err = statefile.Write(e.stateFile.path, append(data, '\n'))
	}
	if err != nil {
		e.warnStateNotSaved(err)
	}
}

func (e *Endpoint) warnStateNotSaved(err error) {
	diag.Wrap(SiteIDNotStored, err, nil).Log(e.log)
}
