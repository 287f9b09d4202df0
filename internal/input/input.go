// Package input reads files that may be named pipes. Opening or reading a pipe
// blocks until it has a writer, so these functions return when their context ends.
package input

import (
	"context"
	"fmt"
	"io"
	"os"
)

// Load returns load(path), or the error of ctx if that ends first.
func Load[T any](ctx context.Context, path string, load func(path string) (T, error)) (T, error) {
	info, err := os.Stat(path)
	if err != nil || info.Mode().IsRegular() {
		return load(path)
	}
	var value T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = load(path)
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		var zero T
		return zero, fmt.Errorf("stopped while waiting for %s: %w", path, ctx.Err())
	}
}

// Open opens a file for streaming. A pipe returns io.EOF once ctx ends.
func Open(ctx context.Context, path string) (io.ReadCloser, error) {
	file, err := Load(ctx, path, os.Open)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err == nil && (info.Mode().IsRegular() || info.IsDir()) {
		return file, nil
	}
	return WithContext(ctx, file), nil
}

// WithContext returns a reader of source that returns io.EOF once ctx ends, even
// while source blocks.
func WithContext(ctx context.Context, source io.ReadCloser) io.ReadCloser {
	reader, writer := io.Pipe()
	go func() {
		defer source.Close()
		_, err := io.Copy(writer, source)
		writer.CloseWithError(err)
	}()
	context.AfterFunc(ctx, func() { writer.Close() })
	return reader
}
