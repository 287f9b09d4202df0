package setup

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"

	"github.com/pelletier/go-toml/v2"

	"github.com/partylinkd/partylinkd/internal/config"
	"github.com/partylinkd/partylinkd/internal/input"
	"github.com/partylinkd/partylinkd/internal/invite"
	"github.com/partylinkd/partylinkd/internal/statefile"
	"github.com/partylinkd/partylinkd/internal/text"
	"github.com/partylinkd/partylinkd/internal/tunnel/forward"
)

// settings are the keys of a config that setup writes.
type settings struct {
	LAN      string       `toml:"lan" comment:"This machine's address on the cabinets' LAN, or that subnet."`
	KeyFile  string       `toml:"key-file,omitempty" comment:"The cabinets' key. Keep it private."`
	Plain    bool         `toml:"plain,omitempty" comment:"The games do not encrypt."`
	StandIn  bool         `toml:"stand-in,omitempty" comment:"Supply what a lone cabinet needs to boot, if the LAN lacks it."`
	Children []netip.Addr `toml:"child,omitempty" comment:"The cabinets that wait for that. With a wrong key they need a restart."`

	Role string `toml:"role,omitempty" comment:"Join each recruit of the cabinet, after leaving the seat to people for 10 s."`

	SiteName    string   `toml:"site-name,omitempty" comment:"What the other sites call this one."`
	InviteFile  string   `toml:"invite-file,omitempty" comment:"The group's secret and addresses. Keep it private."`
	SecretFile  string   `toml:"secret-file,omitempty" comment:"The group's secret. Keep it private."`
	Via         []string `toml:"via,omitempty" comment:"The hubs at which the sites meet."`
	Listen      string   `toml:"listen,omitempty" comment:"The UDP port that the other sites dial."`
	ForwardPort bool     `toml:"forward-port,omitempty" comment:"Ask the router to forward that port."`

	HTTP      string `toml:"http" comment:"The status page, with players' names. With a bare port, only this machine reaches it."`
	TokenFile string `toml:"control-token-file,omitempty" comment:"The token that lets the page choose an opponent. It is made if missing."`
	History   string `toml:"history" comment:"Each party, with its players and scores, for 'partylinkd history FILE'."`
}

// encode returns the text of the config file, with an empty line before each comment.
func (c settings) encode(command string) ([]byte, error) {
	const header = "# Written by 'partylinkd setup'. Run it with 'partylinkd %[1]s --config FILE'.\n" +
		"# Every flag of 'partylinkd %[1]s --help' is a key here. A relative path starts from this file's directory.\n"
	body, err := toml.Marshal(c)
	body = bytes.ReplaceAll(append([]byte("\n"), body...), []byte("\n#"), []byte("\n\n#"))
	return append(fmt.Appendf(nil, header, command), body[1:]...), err
}

// loadInputFiles reads the files that the flags name.
func (s *session) loadInputFiles(ctx context.Context) (err error) {
	if s.InviteFile != "" {
		s.group, err = input.Load(ctx, s.InviteFile, invite.Load)
		if err != nil {
			return config.WrapError(err, "invite-file")
		}
	}
	return s.loadKey(ctx)
}

// loadKey validates s.Framing, and sets s.key from it.
func (s *session) loadKey(ctx context.Context) (err error) {
	s.key = nil
	_, err = s.Framing.Load(ctx)
	if err != nil || s.Framing.KeyFile == "" {
		return err
	}
	if !isRegularFile(s.Framing.KeyFile) {
		return config.NewError("setup copies the key file, so it must be a regular file", "key-file")
	}
	s.key, err = text.ReadFile(s.Framing.KeyFile)
	return err
}

// listReplacedFiles returns the existing files that writeFiles may change.
func (s *session) listReplacedFiles() []string {
	paths := []string{s.target.Path}
	storedKey, _ := text.ReadFile(s.target.buildPath(keySuffix)) // a missing file is filtered below
	if s.key != nil && !bytes.Equal(storedKey, s.key) {
		paths = append(paths, s.target.buildPath(keySuffix))
	}
	if s.target.Command == bridgeCommand {
		paths = append(paths, s.target.buildPath(inviteSuffix))
	}
	if hasSystemd() {
		paths = append(paths, s.target.buildPath(unitSuffix))
	}
	return slices.DeleteFunc(paths, func(path string) bool {
		_, err := os.Lstat(path)
		return err != nil
	})
}

// writeFiles writes the config last, so that it never names a missing file. Only the
// owner can read any of the files.
func (s *session) writeFiles(ctx context.Context) (err error) {
	if ctx.Err() != nil {
		return errCancelled
	}
	contents := make(map[string][]byte) // by suffix
	s.settings.HTTP, s.settings.History = selectStatusAddr(), s.target.buildName(historySuffix)
	s.settings.Plain = s.key == nil
	if s.key != nil {
		s.settings.KeyFile, contents[keySuffix] = s.target.buildName(keySuffix), s.key
	}
	if s.target.Command == cabCommand {
		s.settings.Role = "join"
	} else {
		s.inviteText, err = s.group.Encode()
		if err != nil {
			return err
		}
		contents[inviteSuffix] = []byte(s.inviteText + "\n")
		s.settings.TokenFile = s.target.buildName(tokenSuffix)
		if s.isInviter {
			s.settings.SecretFile = s.target.buildName(secretSuffix)
		} else {
			s.settings.InviteFile = s.target.buildName(inviteSuffix)
		}
	}
	if s.isInviter && !isRegularFile(s.target.buildPath(secretSuffix)) {
		contents[secretSuffix] = []byte(s.group.Secret.Reveal() + "\n")
	}
	if hasSystemd() {
		contents[unitSuffix], err = formatUnit(s.target)
		if err != nil {
			return err
		}
	}
	configText, err := s.settings.encode(s.target.Command)
	if err != nil {
		return err
	}
	for suffix, content := range contents {
		if err := statefile.Write(s.target.buildPath(suffix), content); err != nil {
			return config.WrapError(err, "output")
		}
	}
	return config.WrapError(statefile.Write(s.target.Path, configText), "output")
}

// selectStatusAddr returns an address with a free port that the home network can reach.
// On a host with a public IPv4 address it is on loopback, since the page has players' names.
func selectStatusAddr() string {
	const firstPort, portCount = 8080, 20
	host := netip.IPv4Unspecified()
	if _, isPublic := forward.FindPublicAddr(); isPublic {
		host = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	for port := uint16(firstPort); port < firstPort+portCount; port++ {
		addr := netip.AddrPortFrom(host, port).String()
		listener, err := net.Listen("tcp4", addr)
		if err == nil {
			listener.Close()
			return addr
		}
	}
	return netip.AddrPortFrom(host, firstPort).String() // the program reports the conflict
}
