package daemon

import (
	"context"
	"io"
	"net/netip"

	"github.com/partylinkd/partylinkd/internal/bridge"
	"github.com/partylinkd/partylinkd/internal/config"
	"github.com/partylinkd/partylinkd/internal/console"
	"github.com/partylinkd/partylinkd/internal/input"
	"github.com/partylinkd/partylinkd/internal/status"
	"github.com/partylinkd/partylinkd/internal/status/control"
	"github.com/partylinkd/partylinkd/wire/lan"
)

// enableControl lets the status page select the recruits of server, if --control-token-file is set.
func (o *BridgeOptions) enableControl(ctx context.Context, out *console.Console, server *bridge.Bridge) error {
	if o.ControlTokenFile == "" {
		return nil
	}
	token, err := input.Load(ctx, o.ControlTokenFile, control.LoadToken)
	if err != nil {
		return config.WrapError(err, "control-token-file")
	}
	log := out.Logger()
	o.Status.control = status.Control{Token: token, SelectRecruit: server.SelectRecruit}
	switch {
	case o.Status.Addr == "":
		log.Warn().Msg("--control-token-file has no effect without --http, such as --http 0.0.0.0:8080")
	case o.Opaque || len(o.LANs.Specs) == 0:
		log.Info().Msg("the page offers no choice of opponent, since this is an opaque bridge or a pure centre")
	default:
		o.Status.onListen = func(listen netip.AddrPort) { o.printControlAddress(out, token, listen) }
	}
	return nil
}

// printControlAddress writes the page's address with token, but only to a terminal.
func (o *BridgeOptions) printControlAddress(out *console.Console, token control.Token, listen netip.AddrPort) {
	terminal, supportsEscapes := out.FindTerminal()
	if terminal == nil {
		new(out.Logger()).Info().Str("file", o.ControlTokenFile).
			Msg("to choose the opponent, open the page with #token= and the file's content after its address")
		return
	}
	attachments, _ := lan.Attachments() // without them, the loopback address is printed
	servers := control.ListAddresses(listen, attachments, o.LANs.Specs)
	io.WriteString(terminal, token.FormatBanner(servers, supportsEscapes))
}
