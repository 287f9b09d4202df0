// Package statefile writes the small files that the program keeps between runs.
package statefile

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync"

	"github.com/partylinkd/partylinkd/wire/lan"
)

// Write replaces a file, which only its owner may read, and makes its folder.
// After a crash or on a full disk the file is either as it was or whole.
func Write(path string, data []byte) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	temp, err := os.CreateTemp(dir, "."+filepath.Base(path)+"-*")
	if err != nil {
		return err
	}
	_, err = temp.Write(data)
	if err = cmp.Or(err, temp.Sync(), temp.Close()); err == nil {
		err = os.Rename(temp.Name(), path)
	}
	if err != nil {
		os.Remove(temp.Name())
	}
	return err
}

// A File is one that is written in the background, so that a slow disk holds
// nothing up. It is safe for concurrent use. A nil File keeps nothing.
type File struct {
	path   string
	failed func(error)
	writer sync.WaitGroup

	mu               sync.Mutex
	latest           []byte
	pending, writing bool
}

// ForLAN returns the file of one kind for an address on a LAN, or nil if dir is
// empty. Failed is told of the first write that fails.
func ForLAN(dir, kind string, network lan.Network, failed func(error)) *File {
	if dir == "" {
		return nil
	}
	// Two LANs often have the same addresses, so the adapter is part of the name.
	var adapter []byte
	if real := lan.InterfaceOf(network); real != nil {
		ifi, err := net.InterfaceByIndex(real.Attachment().Index)
		if err != nil {
			return nil // it has gone, and the LAN with it
		}
		adapter = ifi.HardwareAddr
	}
	name := fmt.Sprintf("%s-%x-%v", kind, adapter, network.Prefix().Addr())
	return &File{path: filepath.Join(dir, name), failed: failed}
}

// Path returns where the file is.
func (f *File) Path() string { return f.path }

// Read returns what the file holds, or nil if it is missing or unreadable.
func (f *File) Read() []byte {
	if f == nil {
		return nil
	}
	data, _ := os.ReadFile(f.path)
	return data
}

// Set has data written, or the file removed if that is nil. Of several calls in
// quick succession only the last may take effect.
func (f *File) Set(data []byte) {
	if f == nil {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.latest, f.pending = data, true; !f.writing {
		f.writing = true
		f.writer.Go(f.write)
	}
}

// Flush waits for the writes so far. It must not overlap with [File.Set].
func (f *File) Flush() {
	if f != nil {
		f.writer.Wait()
	}
}

func (f *File) write() {
	for {
		f.mu.Lock()
		data, pending := f.latest, f.pending
		f.pending, f.writing = false, pending
		f.mu.Unlock()

		var err error
		switch {
		case !pending:
			return
		case data != nil:
			err = Write(f.path, data)
		default:
			if err = os.Remove(f.path); errors.Is(err, fs.ErrNotExist) {
				err = nil
			}
		}
		if err != nil && f.failed != nil {
			f.failed(err)
			f.failed = nil
		}
	}
}
