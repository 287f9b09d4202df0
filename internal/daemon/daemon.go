// Package daemon runs the long-lived commands: cab, bridge and hub. It validates their
// options, and connects each to its status page, history, recording and signals.
package daemon

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"

	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/internal/capture"
	"github.com/partylinkd/partylinkd/internal/config"
	"github.com/partylinkd/partylinkd/internal/netaddr"
	"github.com/partylinkd/partylinkd/internal/status"
	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/wire/lan"
)

// StatusOptions configure the status page.
type StatusOptions struct {
	// Addr is the TCP address to serve on, or empty for no page.
	Addr string
	// Version is the program version that the page shows.
	Version string

	events  status.EventSource // set by [OpenPartyLog]
	control status.Control
	// onListen, if set, receives the address of the page once that is bound.
	onListen func(netip.AddrPort)
}

// ParseStatusAddr parses the value of --http. Without a host it is on loopback.
func ParseStatusAddr(value string) (string, error) {
	if strings.TrimSpace(value) == "" {
		return "", nil
	}
	addr, err := netaddr.ParseListen(value, "127.0.0.1")
	if err != nil {
		return "", err
	}
	return addr.String(), nil
}

// Run runs main and, if Addr is set, serves the status page of command until main returns.
func (o StatusOptions) Run(ctx context.Context, command string, log zerolog.Logger, main task.Func,
	sources ...status.Source) error {
	if o.Addr == "" {
		return main(ctx)
	}
	network := "tcp"
	if strings.HasPrefix(o.Addr, "0.0.0.0:") { // "tcp" would add IPv6, which no NAT hides from the internet
		network = "tcp4"
	}
	listener, err := net.Listen(network, o.Addr)
	if err != nil {
		return config.WrapError(fmt.Errorf("%w. Give a port that is free, on an address of this machine", err), "http")
	}
	line := log.Info().Str("url", fmt.Sprintf("http://%v/", listener.Addr()))
	if lan.AddrPort(listener.Addr()).Addr().IsLoopback() {
		line.Msg("serving the status page")
	} else {
		line.Msg("serving the status page, with players' names, to anyone who can reach it")
	}
	if o.onListen != nil {
		o.onListen(lan.AddrPort(listener.Addr()))
	}
	page := status.Config{Command: command, Version: o.Version, Sources: sources, Events: o.events, Control: o.control}
	return task.Beside(main, func(ctx context.Context) error { return status.Serve(ctx, listener, page) })(ctx)
}

// OpenRecorder starts the recording of --record. For an empty path it returns nil,
// whose Tap and Close do nothing.
func OpenRecorder(path string, log zerolog.Logger) (*capture.Recorder, error) {
	if path == "" {
		return nil, nil
	}
	recorder, err := capture.Create(path, log)
	if err != nil {
		return nil, config.WrapError(err, "record")
	}
	log.Info().Str("file", path).Msg("recording; the file will hold players' user ids")
	return recorder, nil
}

// findProgramDir returns the directory that systemd assigns to the service, or else a
// subdirectory of userDir.
func findProgramDir(userDir func() (string, error)) (string, error) {
	if serviceDir := os.Getenv("STATE_DIRECTORY"); serviceDir != "" {
		return serviceDir, nil
	}
	parent, err := userDir()
	if err != nil {
		return "", err
	}
	return filepath.Join(parent, "partylinkd"), nil
}

// findStateDir returns the directory for state files, or "" if there is none.
func findStateDir() string {
	directory, _ := findProgramDir(os.UserCacheDir)
	return directory
}
