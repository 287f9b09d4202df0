package setup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/internal/config"
	"github.com/partylinkd/partylinkd/internal/invite"
	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/internal/text"
	"github.com/partylinkd/partylinkd/internal/tunnel"
	"github.com/partylinkd/partylinkd/internal/tunnel/forward"
	"github.com/partylinkd/partylinkd/internal/tunnel/rendezvous"
)

const (
	// maxPasteSize bounds the pasted text that is kept, in bytes.
	maxPasteSize = 8 << 10

	hubTimeout      = 5 * time.Second
	hubPollInterval = 50 * time.Millisecond
)

var errUnreachable = errors.New("friends have no way to reach this machine, so nothing was written. Give --via with a " +
	"hub, --forward-port to ask the router, or --public-address if you forward the port yourself or share a VPN. " +
	"Or let a friend make the invite, and give --invite-file")

// configureLink fills the settings of a bridge's link, and s.group.
func (s *session) configureLink(ctx context.Context) error {
	if s.target.Command != bridgeCommand {
		return nil
	}
	// The name comes first, so that text after a pasted invite cannot become the name.
	if err := s.selectSiteName(ctx); err != nil {
		return err
	}
	if s.InviteFile != "" {
		return nil
	}
	if !s.makesInvite() {
		index, err := s.choose(ctx, "One site makes an invite, and the others paste it.", 1,
			"Paste the invite that a friend sent me", "Make an invite for my friends")
		if err != nil {
			return err
		}
		if index == 0 {
			return s.readInvite(ctx)
		}
	}
	return s.makeInvite(ctx)
}

func (s *session) selectSiteName(ctx context.Context) error {
	s.settings.SiteName = s.SiteName
	if s.SiteName != "" {
		return nil
	}
	hostname, _ := os.Hostname() // without one there is no default
	s.printQuestion("Your friends will see this site under a name.")
	return s.ask(ctx, "Site name", tunnel.CleanName(hostname), func(answer string) error {
		s.settings.SiteName = answer
		return validateSiteName(answer)
	})
}

// readInvite reads lines until they hold an invite, or one is the path of a file that does.
func (s *session) readInvite(ctx context.Context) error {
	s.printParagraph("Paste the invite, and press Enter. It starts with partyinvite1-.")
	var pasted string
	for {
		fmt.Fprint(s.out, "Invite: ")
		var parseErr error
		line, err := s.readLine(ctx, nil)
		for ; err == nil; line, err = s.readLine(ctx, time.After(pasteTimeout)) {
			if invite.ContainsPrefix(line) || len(pasted) > maxPasteSize {
				pasted = ""
			}
			pasted += line + "\n"
			s.group, parseErr = invite.Parse(pasted)
			if parseErr != nil && isRegularFile(parsePath(line)) {
				s.group, parseErr = invite.Load(parsePath(line))
			}
			if parseErr == nil {
				s.printLines("The invite is valid. It leads to " + formatDestinations(s.group) + ".")
				return nil
			}
		}
		if parseErr != nil {
			s.printError(parseErr)
		}
		if !errors.Is(err, errReadTimeout) {
			return err
		}
		if !errors.Is(parseErr, invite.ErrTruncated) { // the rest of a truncated one may follow
			pasted = ""
		}
	}
}

// formatDestinations lists the hosts that a bridge contacts with group.
func formatDestinations(group invite.Invite) string {
	var names []string
	for _, via := range group.Via {
		hub, _ := rendezvous.ParseHub(via) // the invite is validated
		names = append(names, "the hub "+hub.String())
	}
	return strings.Join(append(names, group.Peers...), ", ")
}

// makeInvite finds a way for other sites to reach this one, or else reads another's invite.
func (s *session) makeInvite(ctx context.Context) error {
	secret, err := s.loadOrCreateSecret()
	if err != nil {
		return err
	}
	s.group = invite.Invite{Secret: secret, Via: s.Via, Peers: s.PublicAddresses}
	isForwardRequested := s.ForwardPort != nil && *s.ForwardPort
	if !s.isReachable() && !isForwardRequested {
		err = s.askForHub(ctx)
	}
	if err == nil && (!s.isReachable() || isForwardRequested) {
		err = s.findPublicAddresses(ctx)
	}
	for err == nil && !s.isReachable() {
		if s.Yes {
			return errUnreachable
		}
		var index int
		index, err = s.choose(ctx, "Friends have no way to reach this machine yet. What next?", 0,
			"Let a friend run setup and make the invite, and paste theirs",
			"Name a hub. Anyone with a server can run one: partylinkd hub --rendezvous :20102",
			fmt.Sprintf("Type this site's address, because I forward UDP port %d myself or we share a VPN",
				tunnel.DefaultPort),
			"Try the router again, after I turn on UPnP in its settings")
		switch {
		case err != nil:
		case index == 0:
			return s.readInvite(ctx)
		case index == 1:
			err = s.askForHub(ctx)
		case index == 2:
			err = s.askForPublicAddress(ctx)
		default:
			s.ForwardPort = new(true)
			err = s.findPublicAddresses(ctx)
		}
	}
	s.isInviter, s.settings.Via = true, s.group.Via
	if len(s.group.Peers) > 0 {
		s.settings.Listen = fmt.Sprintf(":%d", tunnel.DefaultPort)
	}
	return err
}

func (s *session) isReachable() bool { return len(s.group.Via)+len(s.group.Peers) > 0 }

// loadOrCreateSecret reuses the secret of an earlier setup, so that its invites stay valid.
func (s *session) loadOrCreateSecret() (tunnel.Secret, error) {
	path := s.target.buildPath(secretSuffix)
	_, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return tunnel.NewSecret(), nil
	}
	s.printParagraph("The group keeps its secret, so friends stay in it. To shut them out, delete this file and run " +
		"setup again:")
	s.printLines(path)
	return tunnel.LoadSecret(path)
}

func (s *session) askForHub(ctx context.Context) error {
	s.printQuestion("A hub is a server at which sites meet, whatever their routers. If you know one, type its " +
		"address, such as http://hub.example:20100. Otherwise press Enter.")
	var unresponsive string
	return s.ask(ctx, "Hub", "", func(answer string) error {
		if slices.Contains([]string{"", "none", answerNo, "n"}, foldAnswer(answer)) {
			return nil
		}
		answer = strings.Trim(answer, `"'<>`)
		if err := invite.ValidateVia(answer); err != nil {
			return err
		}
		if answer != unresponsive && !isHubResponding(ctx, answer) {
			unresponsive = answer
			return errors.New("no hub answers there. Check the address, type it again to use it anyway, " +
				"or press Enter for no hub")
		}
		s.group.Via = []string{answer}
		return nil
	})
}

// isHubResponding registers at the hub under a temporary secret.
func isHubResponding(ctx context.Context, via string) bool {
	endpoint, err := tunnel.New(tunnel.Config{Secret: tunnel.NewSecret(), Via: []string{via}, Log: zerolog.Nop()})
	if err != nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, hubTimeout)
	defer cancel()
	var isResponding bool
	poll := func(ctx context.Context) error {
		for !isResponding && task.Sleep(ctx, hubPollInterval) {
			isResponding = slices.ContainsFunc(endpoint.Snapshot().Hubs, func(hub tunnel.Hub) bool {
				return hub.UDP || hub.WebSocket
			})
		}
		return nil
	}
	err = task.Beside(poll, endpoint.Run)(ctx)
	return err == nil && isResponding
}

func (s *session) askForPublicAddress(ctx context.Context) error {
	s.printQuestion("Type the address or the name at which friends reach this machine, or press Enter to go back.")
	return s.ask(ctx, "Address", "", func(answer string) error {
		if answer == "" {
			return nil
		}
		if err := invite.ValidatePeer(answer); err != nil {
			return err
		}
		s.group.Peers = []string{answer}
		return nil
	})
}

// findPublicAddresses adds this host's public IPv4 address or a forwarded port, and IPv6, to s.group.
func (s *session) findPublicAddresses(ctx context.Context) error {
	public, isPublic := forward.FindPublicAddr()
	if isPublic {
		s.group.Peers = append(s.group.Peers, netip.AddrPortFrom(public, tunnel.DefaultPort).String())
		s.printParagraph(fmt.Sprintf("This machine has the public address %v. Allow UDP port %d in its firewall.",
			public, tunnel.DefaultPort))
	} else if err := s.offerPortForward(ctx); err != nil {
		return err
	}
	ipv6Peers := findIPv6Peers(tunnel.DefaultPort)
	if len(ipv6Peers) > 0 && !s.isReachable() {
		s.printParagraph(fmt.Sprintf("This machine has a public IPv6 address, so the invite will have that. Friends need "+
			"IPv6 too, and your router's firewall must allow UDP port %d to %s.", tunnel.DefaultPort, ipv6Peers[0]))
	}
	s.group.Peers = append(s.group.Peers, ipv6Peers...)
	return nil
}

// offerPortForward tests a forward with consent. The bridge requests it again when it starts.
func (s *session) offerPortForward(ctx context.Context) error {
	if s.ForwardPort == nil {
		s.printQuestion(fmt.Sprintf("Your router may be able to forward UDP port %d to this machine while partylinkd "+
			"runs. Only sites with the invite get in.", tunnel.DefaultPort))
	}
	isApproved, err := s.askConsent(ctx, s.ForwardPort, "Ask the router?")
	if err != nil || !isApproved {
		return err
	}
	forwarder, err := forward.New(netip.AddrPortFrom(netip.IPv4Unspecified(), tunnel.DefaultPort), zerolog.Nop())
	if err != nil {
		return config.Attribute(err, "forward-port")
	}
	defer forwarder.Release(ctx)
	external, err := forwarder.Request(ctx)
	switch {
	case ctx.Err() != nil:
		return errCancelled
	case err != nil:
		s.printError(err)
		return nil
	}
	s.settings.ForwardPort = true
	s.group.Peers = append(s.group.Peers, external.String())
	text.WriteProse(s.out, "    ", fmt.Sprintf("The router forwards %v. If your provider changes that address, "+
		"friends need a new invite.", external))
	return nil
}
