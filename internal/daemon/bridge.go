package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/internal/bridge"
	"github.com/partylinkd/partylinkd/internal/capture"
	"github.com/partylinkd/partylinkd/internal/config"
	"github.com/partylinkd/partylinkd/internal/console"
	"github.com/partylinkd/partylinkd/internal/input"
	"github.com/partylinkd/partylinkd/internal/scan/adapter"
	"github.com/partylinkd/partylinkd/internal/status"
	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/internal/tunnel"
	"github.com/partylinkd/partylinkd/internal/tunnel/forward"
	"github.com/partylinkd/partylinkd/internal/wlproto"
	"github.com/partylinkd/partylinkd/partylink/worldlink"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/drops"
)

// BridgeOptions are the settings of the bridge command.
type BridgeOptions struct {
	LANs     LANOptions
	Framing  config.Framing
	Opaque   bool
	Versions wire.Versions
	Link     LinkOptions
	// WorldLink is the URL of a lobby to act as a gateway to, or nil.
	WorldLink   *url.URL
	MixVersions bool
	PlayWith    []string
	LocalFirst  time.Duration
	StandIn     StandInOptions
	Status      StatusOptions

	PseudonymFile, MusicFile, HistoryFile, RecordFile, ControlTokenFile string
}

// RunBridge runs a bridge until ctx ends.
func RunBridge(ctx context.Context, out *console.Console, options BridgeOptions) (err error) {
	defer limitToOneCore()()
	log := out.Logger()
	options.LANs, err = options.LANs.resolve()
	if err != nil {
		return err
	}
	cfg, err := options.loadConfig(ctx, log)
	if err != nil {
		return err
	}
	recorder, err := OpenRecorder(options.RecordFile, log)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, recorder.Close()) }()
	parties, err := OpenPartyLog(out, options.HistoryFile, &options.Status, cfg.Titles)
	if err != nil {
		return err
	}
	cfg.LANs, cfg.OnParty = options.LANs.newLANs(recorder, log), parties.OnParty
	cfg.Activity = parties.Activity
	background, err := options.connect(ctx, &cfg, recorder)
	if err != nil {
		return err
	}
	server, err := bridge.New(cfg)
	if err != nil {
		return attributeDiagnostic(err)
	}
	if err := options.validatePurpose(); err != nil {
		return err
	}
	err = options.enableControl(ctx, out, server)
	if err != nil {
		return err
	}
	options.logUnusualSetup(log)
	err = options.Status.Run(ctx, "bridge", log, task.Beside(server.Run, background...),
		status.Bridge(server.Snapshot), parties.Recent)
	return attributeDiagnostic(err)
}

// ParseSiteName parses a value of --play-with.
func ParseSiteName(value string) (string, error) {
	name := tunnel.CleanName(value)
	if name == "" {
		return "", errors.New("give the name of a site")
	}
	return name, nil
}

func (o *BridgeOptions) hasRemoteSide() bool { return o.Link.isEnabled() || o.WorldLink != nil }

// validate checks what [bridge.New] does not.
func (o *BridgeOptions) validate() error {
	lanCount := len(o.LANs.Specs)
	switch {
	case lanCount == 0 && o.Link.Listen == "":
		return config.NewMissingLANError()
	case lanCount > 0 && !o.Opaque && !o.Framing.IsSet():
		return fmt.Errorf("%w. Without the key, --opaque may do", config.ErrNoFraming)
	}
	return cmp.Or(config.ValidateVersions(o.Versions), o.Link.validate())
}

// loadConfig validates o, and reads the files that it names. It opens no socket.
func (o *BridgeOptions) loadConfig(ctx context.Context, log zerolog.Logger) (cfg bridge.Config, err error) {
	if err := o.validate(); err != nil {
		return cfg, err
	}
	cfg = bridge.Config{
		Opaque: o.Opaque, Borrow: o.LANs.Borrow, Versions: o.Versions, MixVersions: o.MixVersions,
		StateDir: findStateDir(), NewMonitor: adapter.NewSurveyMonitors(len(o.LANs.Specs)),
		Drops: drops.New(log), Log: log,
		PlayWith: o.PlayWith, LocalFirst: o.LocalFirst,
	}
	cfg.StandIn, err = o.StandIn.resolve(o.LANs.Specs...)
	if err != nil {
		return cfg, err
	}
	cfg.Framing, err = o.Framing.Load(ctx)
	if err != nil {
		return cfg, err
	}
	cfg.Titles, err = config.LoadMusic(ctx, o.MusicFile, log)
	if err != nil {
		return cfg, err
	}
	cfg.Music = cfg.Titles.IDs()
	if cfg.Titles != nil {
		log.Info().Int("songs", len(cfg.Titles)).Msg("read the music file")
	}
	// An opaque bridge cannot edit frames, and a pure centre has no local user ids.
	if !o.Opaque && len(o.LANs.Specs) > 0 && o.hasRemoteSide() {
		cfg.PseudonymKey, err = loadPseudonymKey(ctx, o.PseudonymFile, log)
	}
	return cfg, err
}

// connect adds the gateway and the endpoint to cfg, and returns the tasks that must
// outlive the bridge.
func (o *BridgeOptions) connect(ctx context.Context, cfg *bridge.Config,
	recorder *capture.Recorder) (tasks []task.Func, err error) {
	if o.WorldLink != nil {
		client, err := worldlink.NewClient(worldlink.Config{URL: o.WorldLink, Drops: cfg.Drops, Log: cfg.Log})
		if err != nil {
			return nil, config.Attribute(err, "worldlink")
		}
		// The URL's path may name an unlisted lobby, so only its host is shown.
		cfg.Gateway = &bridge.Gateway{
			Name: o.WorldLink.Host, Network: recorder.Tap("worldlink", client), Status: client.Snapshot,
		}
		tasks = append(tasks, client.Run)
	}
	if o.Link.isEnabled() {
		cfg.Endpoint, err = o.Link.openEndpoint(ctx, cfg.Log, cfg.Drops)
		if err != nil {
			return nil, err
		}
	}
	if o.Link.ForwardPort {
		forwarder, err := forward.New(cfg.Endpoint.Addr(), cfg.Log)
		if err != nil {
			return nil, config.Attribute(err, "forward-port", "listen")
		}
		tasks = append(tasks, forwarder.Run)
	}
	return tasks, nil
}

// validatePurpose rejects a bridge that could forward nothing. It runs after
// [bridge.New], whose errors are more specific.
func (o *BridgeOptions) validatePurpose() error {
	if o.Opaque && len(o.LANs.Specs) == 1 && !o.hasRemoteSide() {
		return config.NewError("an opaque bridge with one --lan has nothing to join: "+
			"add another --lan, or --listen, --peer or --via", "opaque", "lan")
	}
	return nil
}

// logUnusualSetup describes what a bridge with fewer than two sides does.
func (o *BridgeOptions) logUnusualSetup(log zerolog.Logger) {
	lanCount := len(o.LANs.Specs)
	switch {
	case lanCount == 1 && !o.hasRemoteSide():
		log.Info().Msg("with one --lan and no other site, " +
			"this bridge only links games on PCs that announce an address other than their own")
	case lanCount == 0:
		log.Info().Msg("with no --lan, this bridge is a pure centre: it only joins the sites that link to it")
	}
	if o.HistoryFile != "" && (o.Opaque || lanCount == 0) {
		log.Info().Msg("--history stays empty, since an opaque bridge or a pure centre reads no party")
	}
}

// loadPseudonymKey reads or creates the key at path. With no path it uses the default
// file, and falls back to a temporary key.
func loadPseudonymKey(ctx context.Context, path string, log zerolog.Logger) (key wlproto.PseudonymKey, err error) {
	if path != "" {
		key, err = input.Load(ctx, path, bridge.LoadPseudonymKey)
		return key, config.WrapError(err, "pseudonym-file")
	}
	directory, err := findProgramDir(os.UserConfigDir)
	if err == nil {
		key, err = input.Load(ctx, filepath.Join(directory, "pseudonym.key"), bridge.LoadPseudonymKey)
	}
	if err != nil {
		log.Warn().Err(err).Msg("players' pseudonyms will change when the bridge restarts: give " +
			"--pseudonym-file a place that it can write")
		return wlproto.NewPseudonymKey(), nil
	}
	return key, nil
}

// limitToOneCore keeps a frame on one thread as it passes between goroutines. A bridge
// is nearly always idle, and waking a second thread costs more than the work that it
// would do. The variable GOMAXPROCS overrides it.
func limitToOneCore() (restore func()) {
	if os.Getenv("GOMAXPROCS") != "" {
		return func() {}
	}
	runtime.GOMAXPROCS(1)
	return runtime.SetDefaultGOMAXPROCS
}
