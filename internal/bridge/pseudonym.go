package bridge

import (
	"errors"
	"io/fs"

	"github.com/partylinkd/partylinkd/internal/statefile"
	"github.com/partylinkd/partylinkd/internal/text"
	"github.com/partylinkd/partylinkd/internal/wlproto"
	"github.com/partylinkd/partylinkd/wire/diag"
)

// LoadPseudonymKey reads a key file, which it first makes if there is none.
func LoadPseudonymKey(path string) (wlproto.PseudonymKey, error) {
	content, err := text.ReadFile(path)
	// An empty file is what a full disk leaves of a write that is not atomic.
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(content) == 0 {
		key := wlproto.NewPseudonymKey()
		return key, statefile.Write(path, key.Text())
	}
	if err != nil {
		return wlproto.PseudonymKey{}, err
	}
	key, err := wlproto.ParsePseudonymKey(content)
	if err != nil {
		return key, diag.Wrap(InvalidPseudonymKey, err, diag.Fields{"path": path})
	}
	return key, nil
}
