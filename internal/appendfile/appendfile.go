// Package appendfile appends to the file that a path names at the time of each
// write, so that a log or a history can be rotated while the program runs.
package appendfile

import (
	"errors"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"sync"
)

// A File follows a path. It keeps its descriptor between writes, so it still
// works when the process has reached its descriptor limit. It is safe for
// concurrent use.
type File struct {
	path       string
	accessMode int

	mu   sync.Mutex
	file *os.File    // nil if not open
	info fs.FileInfo // of file
}

// New returns a File that opens path on first use, and creates it with mode 0600
// whenever it is missing. accessMode is [os.O_WRONLY] or [os.O_RDWR].
func New(path string, accessMode int) *File { return &File{path: path, accessMode: accessMode} }

// Append calls write with the file at the path, opened for appending. If that
// cannot be opened it returns the error, and calls write with the previous file,
// if any, so that the data is not lost.
func (f *File) Append(write func(*os.File) error) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	var err error
	if !f.isCurrent() {
		err = f.reopen()
	}
	if f.file == nil {
		return err
	}
	err = errors.Join(err, write(f.file))
	if runtime.GOOS == "windows" && f.info.Mode().IsRegular() { // an open file cannot be renamed there
		err = errors.Join(err, f.closeFile())
	}
	return err
}

// Write implements [io.Writer].
func (f *File) Write(data []byte) (n int, err error) {
	err = f.Append(func(file *os.File) (err error) {
		n, err = file.Write(data)
		return err
	})
	return n, err
}

// Close releases the descriptor. It does nothing during a write, which may have stalled.
func (f *File) Close() error {
	idle := f.mu.TryLock()
	if !idle {
		return nil
	}
	defer f.mu.Unlock()
	return f.closeFile()
}

// isCurrent reports whether the open file is the one to write to. A pipe or a
// device always is, since its reader would take a close for the end of the data.
func (f *File) isCurrent() bool {
	if f.file == nil {
		return false
	}
	if !f.info.Mode().IsRegular() {
		return true
	}
	info, err := os.Stat(f.path)
	return err == nil && os.SameFile(info, f.info)
}

func (f *File) reopen() error {
	file, err := os.OpenFile(f.path, f.accessMode|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	info, err := file.Stat()
	if err != nil {
		return errors.Join(err, file.Close())
	}
	err = f.closeFile()
	f.file, f.info = file, info
	return err
}

func (f *File) closeFile() error {
	file := f.file
	if file == nil {
		return nil
	}
	f.file = nil
	return file.Close()
}

// IsDiskFull reports whether err means that the disk or the user's quota is full.
func IsDiskFull(err error) bool {
	return slices.ContainsFunc(diskFullErrors, func(target error) bool { return errors.Is(err, target) })
}
