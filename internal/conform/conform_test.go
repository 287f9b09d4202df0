package conform_test

import (
	"bytes"
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/partylinkd/partylinkd/internal/conform"
	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/lan"
	"github.com/partylinkd/partylinkd/wire/lan/memlan"
)

var codec = wire.Codec{Framing: wire.Plain(), Versions: wire.Versions{ROM: 1_055_000, Data: 1_055_003}}

var cabConfigs = map[conform.Role]cab.Config{
	conform.Host:   {Role: cab.Host, Music: conform.DefaultMusic, SongLength: 3 * time.Second},
	conform.Guest:  {Role: cab.Join, JoinAfter: -1, SongLength: 3 * time.Second},
	conform.Parent: {Role: cab.Idle, Setting: cab.SettingHost, Delivery: cab.DeliveryServer},
	conform.Child:  {Role: cab.Idle, Setting: cab.SettingChild, Delivery: cab.DeliveryClient},
}

func startCab(role conform.Role, network lan.Network) conform.Instance {
	config := cabConfigs[role]
	config.Framing, config.Versions = codec.Framing, codec.Versions
	return conform.StartFunc(func(ctx context.Context) error { return test.Must(cab.New(config)).Run(ctx, network) })
}

// newConfig returns a suite whose target is a virtual cab behind hooks.
func newConfig(network *memlan.LAN, role conform.Role, hooks lan.Hooks) conform.Config {
	target := network.MustAdd("10.0.0.9/24")
	return conform.Config{
		Networks: []lan.Network{network.MustAdd("10.0.0.2/24"), network.MustAdd("10.0.0.3/24")},
		Target:   target.Addr(), Codec: codec, Music: conform.DefaultMusic, Timeout: time.Minute,
		Start: func() (conform.Instance, error) { return startCab(role, lan.Wrap(target, hooks)), nil },
	}
}

func findCase(t *testing.T, role conform.Role, name string) conform.Case {
	t.Helper()
	for _, c := range conform.Cases(role) {
		if c.Name == name {
			return c
		}
	}
	t.Fatalf("role %s has no case %s", role, name)
	return conform.Case{}
}

// editFrames returns hooks that pass each sent frame of command to edit, which may drop it.
func editFrames(command wire.Command, edit func(*wire.Frame) (keep bool)) lan.Hooks {
	rewrite := func(data []byte) (out []byte, err error) {
		for encoded := range wire.Split(data) {
			frame := test.Must(codec.Framing.Open(nil, encoded)).Clone()
			if frame.Command != command || edit(&frame) {
				out = test.Must(codec.Framing.Seal(out, frame))
			}
		}
		return out, nil
	}
	return lan.Hooks{
		Conn: func(net.Conn, bool) lan.ConnHooks { return lan.ConnHooks{Write: rewrite} },
		Send: func(_ netip.AddrPort, data []byte, send func([]byte) error) error {
			if data = test.Must(rewrite(data)); len(data) == 0 {
				return nil
			}
			return send(data)
		},
	}
}

func replaceText(old, replacement string) func(*wire.Frame) bool {
	return func(frame *wire.Frame) bool {
		frame.Body = bytes.Replace(bytes.TrimRight(frame.Body, "\x00"), []byte(old), []byte(replacement), 1)
		return true
	}
}

func TestRunGradesDefects(t *testing.T) {
	drop := func(*wire.Frame) bool { return false }
	for name, defect := range map[string]struct {
		role     conform.Role
		caseName string
		command  wire.Command
		edit     func(*wire.Frame) bool
		expected conform.Status
	}{
		"no FinishRecruit": {conform.Host, "song", wire.CmdFinishRecruit, drop, conform.Failed},
		"wrong rejection":  {conform.Host, "rejections", wire.CmdJoinResult, replaceText(":7", ":3"), conform.Failed},
		"no FinishNews":    {conform.Guest, "song", wire.CmdFinishNews, drop, conform.Failed},
		"misspelled member": {
			conform.Guest, "song", wire.CmdRequestJoin, replaceText("Rateing", "Rating"), conform.Failed},
		"unknown member": {conform.Guest, "song", wire.CmdRequestJoin, replaceText("{", `{"New":1,`), conform.Warned},
		"track count": {
			conform.Parent, "settings", wire.CmdSettingResponse, replaceText(`Count":3`, `Count":4`), conform.Failed},
		"no heartbeat response": {conform.Child, "heartbeat", wire.CmdHeartBeatResponse, drop, conform.Failed},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				config := newConfig(memlan.New(1), defect.role, editFrames(defect.command, defect.edit))
				result, err := conform.Run(t.Context(), config, findCase(t, defect.role, defect.caseName))
				if err != nil || result.Status != defect.expected {
					t.Errorf("status %s, error %v, expected %s\n%s",
						result.Status, err, defect.expected, result.Details())
				}
			})
		})
	}
}

// A target that nobody restarts stands for a game. The suite must address only it, and
// every datagram must decode.
func TestRunWithoutStartPassesAndAddressesOnlyTarget(t *testing.T) {
	for _, role := range conform.Roles() {
		t.Run(string(role), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				config := newConfig(memlan.New(1), role, lan.Hooks{})
				defer test.Must(config.Start()).Stop()
				promptCount := 0
				config.Start, config.Prompt = nil, func(string) { promptCount++ }
				config.Tap = func(network lan.Network) lan.Network {
					return lan.TapSent(network, func(r lan.Record) {
						if r.To.Addr() != config.Target {
							t.Errorf("the suite sent to %v", r.To)
						}
						if r.Kind == lan.RecordDatagram {
							encoded, _, _ := wire.Cut(r.Data)
							if err := test.Must(codec.Framing.Open(nil, encoded)).Check(); err != nil {
								t.Errorf("the suite sent a harmful datagram: %v", err)
							}
						}
					})
				}
				for _, c := range conform.Cases(role) {
					result, err := conform.Run(t.Context(), config, c)
					if err != nil || result.Status == conform.Failed {
						t.Errorf("%s: error %v\n%s", c.Name, err, result.Details())
					}
				}
				if promptCount < len(conform.Cases(role)) {
					t.Errorf("%d prompts, expected one or more for each case", promptCount)
				}
			})
		})
	}
}

func TestListenRejectsActiveCabs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network := memlan.New(1)
		config := newConfig(network, conform.Host, lan.Hooks{})
		if err := conform.Listen(t.Context(), config); err != nil {
			t.Errorf("on an idle LAN: %v", err)
		}
		target := test.Must(config.Start())
		if err := conform.Listen(t.Context(), config); !errors.Is(err, conform.ErrTargetRunning) {
			t.Errorf("beside a running target: %v", err)
		}
		target.Stop()

		other := network.MustAdd("10.0.0.77/24")
		defer startCab(conform.Parent, other).Stop()
		task.Sleep(t.Context(), time.Minute)
		_, runErr := conform.Run(t.Context(), config, findCase(t, conform.Host, "song"))
		for _, err := range []error{conform.Listen(t.Context(), config), runErr} {
			if !errors.Is(err, conform.ErrOtherCab) {
				t.Errorf("beside another cab: %v", err)
			}
		}
	})
}

func TestListenRequiresProofOfFraming(t *testing.T) {
	encrypted := wire.Encrypted(wire.NewKey([16]byte{1}, [16]byte{}))
	otherKey := wire.Encrypted(wire.NewKey([16]byte{2}, [16]byte{}))
	for name, c := range map[string]struct {
		suite, target wire.Framing
		isSilent      bool
		expected      error
	}{
		"same key":         {suite: encrypted, target: encrypted},
		"plain":            {suite: wire.Plain(), target: wire.Plain()},
		"other key":        {suite: otherKey, target: encrypted, expected: conform.ErrOtherFraming},
		"encrypted target": {suite: wire.Plain(), target: encrypted, expected: conform.ErrOtherFraming},
		"plain target":     {suite: encrypted, target: wire.Plain(), expected: conform.ErrOtherFraming},
		"silent target":    {suite: encrypted, target: encrypted, isSilent: true, expected: conform.ErrUnprovenFraming},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				network := memlan.New(1)
				target, cabConfig := network.MustAdd("10.0.0.9/24"), cabConfigs[conform.Host]
				if c.isSilent {
					cabConfig = cabConfigs[conform.Guest]
				}
				cabConfig.Framing, cabConfig.Versions = c.target, codec.Versions
				defer conform.StartFunc(func(ctx context.Context) error {
					task.Sleep(ctx, 2*conform.ListenDuration)
					return test.Must(cab.New(cabConfig)).Run(ctx, target)
				}).Stop()
				suite := lan.TapSent(network.MustAdd("10.0.0.2/24"), func(r lan.Record) {
					t.Errorf("sent to %v", r.To)
				})
				err := conform.Listen(t.Context(), conform.Config{
					Networks: []lan.Network{suite}, Target: target.Addr(), Timeout: time.Minute,
					Codec: wire.Codec{Framing: c.suite, Versions: codec.Versions}, NeedsProof: true,
				})
				if !errors.Is(err, c.expected) {
					t.Errorf("error %v, expected %v", err, c.expected)
				}
			})
		})
	}
}

func TestRunFailsAtOnceForCiphertextWithoutVersions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network := memlan.New(1)
		target, cabConfig := network.MustAdd("10.0.0.9/24"), cabConfigs[conform.Host]
		cabConfig.Framing, cabConfig.Versions = wire.Encrypted(wire.NewKey([16]byte{1}, [16]byte{})), codec.Versions
		run := func(ctx context.Context) error { return test.Must(cab.New(cabConfig)).Run(ctx, target) }
		config := conform.Config{
			Networks: []lan.Network{network.MustAdd("10.0.0.2/24")}, Target: target.Addr(), Timeout: time.Minute,
			Codec: wire.Codec{Framing: wire.Plain()},
			Start: func() (conform.Instance, error) { return conform.StartFunc(run), nil },
		}
		result, err := conform.Run(t.Context(), config, findCase(t, conform.Host, "song"))
		if err != nil || result.Status != conform.Failed || result.Seconds >= config.Timeout.Seconds() {
			t.Errorf("result %+v, error %v, expected a failure before the timeout", result, err)
		}
	})
}

func TestRunSkipsCaseWithoutSecondAddress(t *testing.T) {
	config := newConfig(memlan.New(1), conform.Host, lan.Hooks{})
	config.Networks = config.Networks[:1]
	result, err := conform.Run(t.Context(), config, findCase(t, conform.Host, "full-party"))
	if err != nil || result.Status != conform.Skipped || result.SkipReason == "" {
		t.Errorf("result %+v, error %v, expected a skip with a reason", result, err)
	}
}

func TestCasesCiteExistingSections(t *testing.T) {
	anchors := make(map[string]bool)
	page := string(test.Must(os.ReadFile("../../docs/protocol.md")))
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)$`).FindAllStringSubmatch(page, -1) {
		anchors[strings.NewReplacer(",", "", " ", "-").Replace(strings.ToLower(heading[1]))] = true
	}
	for _, role := range conform.Roles() {
		for _, c := range conform.Cases(role) {
			if !anchors[c.Section] || c.Rule == "" {
				t.Errorf("%s %s cites section %q for rule %q", role, c.Name, c.Section, c.Rule)
			}
		}
	}
}
