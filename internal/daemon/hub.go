package daemon

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/internal/config"
	"github.com/partylinkd/partylinkd/internal/console"
	"github.com/partylinkd/partylinkd/internal/hub"
	"github.com/partylinkd/partylinkd/internal/input"
	"github.com/partylinkd/partylinkd/internal/netaddr"
	"github.com/partylinkd/partylinkd/internal/status"
	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/internal/tunnel/rendezvous"
	"github.com/partylinkd/partylinkd/internal/wlproto"
	"github.com/partylinkd/partylinkd/wire/drops"
)

// HubOptions are the settings of the hub command.
type HubOptions struct {
	// Lobby and Relay are TCP addresses. Rendezvous is a UDP address, or empty for none.
	Lobby, Relay, Rendezvous string
	// Advertise is the relay address that games are given.
	Advertise      wlproto.Info
	TrustedProxies []netip.Prefix
	// DrainTimeout limits the wait for running songs at shutdown.
	DrainTimeout time.Duration
	NoRateLimits bool
	Status       StatusOptions

	BanFile, MusicFile, HistoryFile string
}

// RunHub runs a WorldLink server until ctx ends and its songs have drained.
func RunHub(ctx context.Context, out *console.Console, options HubOptions) error {
	// Operators send SIGHUP to reload a server's files, and a closed terminal must end no song.
	signal.Ignore(syscall.SIGHUP)
	// Relaying allocates nothing, so earlier collection costs little and saves memory.
	if os.Getenv("GOGC") == "" {
		defer debug.SetGCPercent(debug.SetGCPercent(25))
	}
	log := out.Logger()
	cfg, err := options.loadConfig(ctx, log)
	if err != nil {
		return err
	}
	parties, err := OpenPartyLog(out, options.HistoryFile, &options.Status, cfg.Titles)
	if err != nil {
		return err
	}
	cfg.OnParty, cfg.Activity = parties.OnParty, parties.Activity
	cfg.Lobby, err = listenHub(ctx, "lobby", options.Lobby)
	if err != nil {
		return err
	}
	defer cfg.Lobby.Close()
	cfg.Relay, err = listenHub(ctx, "relay", options.Relay)
	if err != nil {
		return err
	}
	defer cfg.Relay.Close()
	var tasks []task.Func
	var sources []status.Source
	if options.Rendezvous != "" {
		server, err := rendezvous.New(rendezvous.Config{
			Listen: options.Rendezvous, NoRateLimits: cfg.NoRateLimits,
			UDPHost: cfg.Advertise.RelayHost, Banned: cfg.Bans.Has, Drops: cfg.Drops, Log: log,
		})
		if err != nil {
			return config.Attribute(err, "rendezvous")
		}
		defer server.Close()
		cfg.Rendezvous = server
		tasks, sources = append(tasks, server.Run), append(sources, status.Rendezvous(server.Snapshot))
	}
	server := hub.New(cfg)
	tasks, sources = slices.Insert(tasks, 0, server.Run), slices.Insert(sources, 0, status.Hub(server.Snapshot))
	main := task.Beside(drainOnStop(options.DrainTimeout, server.Drain), tasks...)
	return options.Status.Run(ctx, "hub", log, main, append(sources, parties.Recent)...)
}

// loadConfig reads the ban and music files.
func (o *HubOptions) loadConfig(ctx context.Context, log zerolog.Logger) (cfg hub.Config, err error) {
	cfg = hub.Config{
		Advertise: o.Advertise, Proxies: o.TrustedProxies, NoRateLimits: o.NoRateLimits,
		AllReports: o.HistoryFile != "", Drops: drops.New(log), Log: log,
	}
	if o.BanFile != "" {
		cfg.Bans, err = input.Load(ctx, o.BanFile, hub.OpenBanFile)
		if err != nil {
			return cfg, config.WrapError(err, "ban-file")
		}
	}
	cfg.Titles, err = config.LoadMusic(ctx, o.MusicFile, log)
	return cfg, err
}

// drainOnStop returns a task that calls drain when its context ends. The timeout, or a
// second signal, cancels drain.
func drainOnStop(timeout time.Duration, drain func(context.Context)) task.Func {
	return func(ctx context.Context) error {
		signals := make(chan os.Signal, 2)
		signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
		defer signal.Stop(signals)
		<-ctx.Done()
		drainCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
		defer cancel()
		go func() {
			defer cancel()
			for range 2 {
				select {
				case <-signals:
				case <-drainCtx.Done():
				}
			}
		}()
		drain(drainCtx)
		return nil
	}
}

// listenHub listens on addr, the value of the setting name.
func listenHub(ctx context.Context, name, addr string) (net.Listener, error) {
	// Heartbeats and timeouts detect dead peers, so keep-alive probes add nothing.
	listenConfig := net.ListenConfig{KeepAlive: -1}
	listenConfig.SetMultipathTCP(false) // its sockets cost more for each line
	listener, err := listenConfig.Listen(ctx, "tcp", addr)
	if err != nil {
		return nil, config.Attribute(fmt.Errorf("%w. Stop whatever has that port, such as worldlinkd, "+
			"or give --%s another address", err, name), name)
	}
	return listener, nil
}

// ParseHubAddr parses a hub's listen address. Without a host it is on every interface.
func ParseHubAddr(value string) (string, error) {
	addr, err := netaddr.ParseListen(value, "")
	return addr.String(), err
}

// ParseRelayHost parses HOST[:PORT], the value of --relay-host.
func ParseRelayHost(value string) (wlproto.Info, error) {
	value = strings.TrimSpace(value)
	if _, err := netip.ParseAddr(value); err == nil || value == "" {
		return wlproto.Info{RelayHost: value}, nil
	}
	if u, err := url.Parse("//" + value); err == nil && u.Host == value {
		if port, err := strconv.ParseUint(u.Port(), 10, 16); err == nil || u.Port() == "" {
			return wlproto.Info{RelayHost: u.Hostname(), RelayPort: uint16(port)}, nil
		}
	}
	return wlproto.Info{}, fmt.Errorf("%q is not a host: "+
		"write it like relay.example.org or 203.0.113.7:20101, with no http://", value)
}
