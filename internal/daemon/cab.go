package daemon

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/internal/config"
	"github.com/partylinkd/partylinkd/internal/console"
	"github.com/partylinkd/partylinkd/internal/scan/adapter"
	"github.com/partylinkd/partylinkd/internal/status"
	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/partylink/worldlink"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/lan"
)

// CabOptions are the settings of the cab command.
type CabOptions struct {
	// Exactly one of LAN and WorldLink must be set.
	LAN       lan.Spec
	WorldLink *url.URL
	Framing   config.Framing
	Versions  wire.Versions

	Role       cab.Role
	Music      int32
	Songs      int
	SongLength time.Duration
	// JoinAfter is the delay before the cab joins a recruit. Zero is no delay.
	JoinAfter time.Duration
	// Partner is a player's name, "any", or empty.
	Partner string
	Players PlayerOptions

	Setting       cab.SettingRole
	Delivery      cab.DeliveryRole
	AdvertiseWait time.Duration
	StandIn       StandInOptions
	Status        StatusOptions

	MusicFile, HistoryFile, RecordFile string
}

// worldLinkVersions are the default versions on WorldLink, where no game checks them.
var worldLinkVersions = wire.Versions{ROM: 1_055_000, Data: 1_055_000}

// RunCab runs a virtual cab until it has played its songs, or ctx ends.
func RunCab(ctx context.Context, out *console.Console, options CabOptions) (err error) {
	printer := out.OpenPrinter()
	printer.WorldLink = options.WorldLink != nil
	log := out.Logger()
	cfg, err := options.loadConfig(ctx, log)
	if err != nil {
		return err
	}
	parties, err := OpenPartyLog(out, options.HistoryFile, &options.Status, cfg.Catalog)
	if err != nil {
		return err
	}
	cfg.OnParty = parties.OnParty
	if parties.Activity != nil {
		status.PublishCabActivity(&cfg, parties.Activity)
	}
	if err := options.seatPlayers(ctx, &cfg, out.Stderr); err != nil {
		return err
	}
	virtualCab, err := cab.New(cfg)
	if err != nil {
		return attributeDiagnostic(err)
	}
	recorder, err := OpenRecorder(options.RecordFile, log)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, recorder.Close()) }()

	events := virtualCab.Events()
	printEvents := func(ctx context.Context) error { return printer.Follow(ctx, "", events) }
	if options.WorldLink != nil {
		client, err := worldlink.NewClient(worldlink.Config{
			URL: options.WorldLink, Versions: cfg.Versions, Drops: virtualCab.Drops(), Log: log,
		})
		if err != nil {
			return config.Attribute(err, "worldlink")
		}
		play := func(ctx context.Context) error { return virtualCab.Run(ctx, recorder.Tap("worldlink", client)) }
		return options.Status.Run(ctx, "cab", log, task.Beside(play, printEvents, client.Run),
			status.WorldLinkCab(virtualCab.Snapshot, client.Snapshot), parties.Recent)
	}
	play := func(ctx context.Context) error {
		err := lan.Keep(ctx, options.LAN, log, func(ctx context.Context, network *lan.Interface) error {
			return virtualCab.Run(ctx, recorder.Tap(network.Attachment().Name, network))
		})
		return attributeDiagnostic(err)
	}
	return options.Status.Run(ctx, "cab", log, task.Beside(play, printEvents),
		status.Cab(options.LAN.String(), virtualCab.Snapshot, newProbe(options.LAN)), parties.Recent)
}

// loadConfig validates o, and reads the key and music files. [cab.New] validates the rest.
func (o *CabOptions) loadConfig(ctx context.Context, log zerolog.Logger) (cfg cab.Config, err error) {
	err = cmp.Or(config.ValidateVersions(o.Versions), o.validateNetwork(), o.validateRole(), o.Players.validate())
	if err != nil {
		return cfg, err
	}
	boot, err := o.StandIn.resolve(o.LAN)
	if err != nil {
		return cfg, err
	}
	cfg = cab.Config{
		Site: o.LAN.String(), Versions: o.Versions,
		Role: o.Role, Music: o.Music, Songs: o.Songs, SongLength: o.SongLength,
		JoinAfter: cmp.Or(o.JoinAfter, -1), Partner: o.partnerName(),
		Setting: o.Setting, Delivery: o.Delivery, AdvertiseWait: o.AdvertiseWait,
		StandIn: boot.StandIn, Children: boot.Children, Retake: boot.Retake, Settings: boot.Settings,
		StateDir: findStateDir(), NewMonitor: adapter.NewSurveyMonitors(1), Log: log,
	}
	cfg.Framing, err = o.Framing.Load(ctx)
	if err != nil {
		return cfg, err
	}
	if o.WorldLink != nil {
		cfg.Relayed, cfg.Site = true, "WorldLink"
		cfg.Framing, cfg.Versions = wire.Plain(), cmp.Or(o.Versions, worldLinkVersions)
	}
	cfg.Catalog, err = config.LoadMusic(ctx, o.MusicFile, log)
	return cfg, err
}

// partnerName returns the name of the only player to join, or "" for any player.
func (o *CabOptions) partnerName() string {
	if strings.EqualFold(o.Partner, "any") {
		return ""
	}
	return o.Partner
}

func (o *CabOptions) validateNetwork() error {
	hasLAN, hasWorldLink := o.LAN != lan.Spec{}, o.WorldLink != nil
	switch {
	case !hasLAN && !hasWorldLink:
		return config.NewMissingLANError()
	case hasLAN && hasWorldLink:
		return config.NewError("a cab is on one network: give --lan or --worldlink. "+
			"To join the two, use `partylinkd bridge`", "lan", "worldlink")
	case hasLAN && !o.Framing.IsSet():
		return config.ErrNoFraming
	case hasWorldLink && o.Framing.KeyFile != "":
		return config.NewError("WorldLink frames are plain: leave --key-file out", "key-file")
	}
	return nil
}

func (o *CabOptions) validateRole() error {
	switch {
	case o.Role == "":
		return config.NewError("--role is required: join to follow a player's recruits, host to recruit, "+
			"or idle to do neither", "role")
	case o.Role == cab.Host && o.partnerName() != "":
		return config.NewError("--partner chooses whom to join, and a host takes whoever comes: "+
			"leave it out, or use --role join", "partner", "role")
	case o.Role == cab.Join && o.WorldLink != nil && o.Partner == "":
		return config.NewError("on WorldLink, --role join needs --partner NAME, so that the cab takes no stranger's "+
			"seat; in a lobby of your own, give --partner any", "role", "partner")
	}
	return nil
}
