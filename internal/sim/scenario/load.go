package scenario

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"path/filepath"
	"time"

	"github.com/partylinkd/partylinkd/internal/config/tomlfile"
	"github.com/partylinkd/partylinkd/internal/text"
	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/wire"
)

// Load reads and checks a scenario file.
func Load(path string) (*Scenario, error) {
	root, err := tomlfile.Read(path)
	if err != nil {
		return nil, err
	}
	s := &Scenario{Name: filepath.Base(path), Seed: 1}
	if err := root.Decode(s); err != nil {
		return nil, err
	}
	tables, _ := root.Fields([]string{"name", "seed", "timeout", "network", "cab", "fault", "expect"})
	return s, s.check(func(table string, i int) string {
		if tables[table] == nil || i >= len(tables[table].Items()) {
			return path
		}
		return tables[table].Items()[i].Place()
	})
}

// check fills in what the scenario leaves out, and reports its first mistake.
// Place says where the ith table of a name is.
func (s *Scenario) check(place func(table string, i int) string) error {
	at := func(table string, i int, err error) error {
		if err == nil {
			return nil
		}
		return fmt.Errorf("%s: %w", place(table, i), err)
	}
	if len(s.Cabs) == 0 || len(s.Cabs) > MaxCabs {
		return at("cab", 0, fmt.Errorf("a scenario needs 1 to %d [[cab]] tables", MaxCabs))
	}
	if s.Timeout < 0 {
		return at("timeout", 0, errors.New("the timeout cannot be negative"))
	}
	err := at("network", 0, s.Network.check())
	names, addresses := make(names), make(map[netip.Addr]bool)
	for i := 0; err == nil && i < len(s.Cabs); i++ {
		err = at("cab", i, s.Cabs[i].check(names, addresses))
	}
	for i := 0; err == nil && i < len(s.Faults); i++ {
		err = at("fault", i, s.Faults[i].check(names))
	}
	for i := 0; err == nil && i < len(s.Expect); i++ {
		err = at("expect", i, s.Expect[i].check(names))
	}
	s.fillIn(addresses)
	return err
}

func (s *Scenario) fillIn(taken map[netip.Addr]bool) {
	var longest time.Duration
	next, expected := netip.MustParseAddr("192.168.172.11"), len(s.Expect) > 0
	for i := range s.Cabs {
		c := &s.Cabs[i]
		for ; !c.Address.IsValid(); next = next.Next() {
			if host := next.As4()[3]; !taken[next] && host != 0 && host != 255 {
				c.Address.Prefix = netip.PrefixFrom(next, 24)
			}
		}
		const aroundASong = 10 * time.Second
		longest = max(longest, c.Start+time.Duration(c.Songs)*(c.JoinAfter+c.SongLength+aroundASong))
		if !expected && c.Songs > 0 {
			s.Expect = append(s.Expect, Expect{Cab: c.Name, Songs: new(int(c.Songs))})
		}
	}
	for _, f := range s.Faults {
		longest = max(longest, f.At)
	}
	s.Timeout = cmp.Or(s.Timeout, longest+time.Minute)
}

type names map[string]bool

func (n names) check(field, name string) error {
	if !n[text.NameKey(name)] {
		return fmt.Errorf("%s must be the name of a [[cab]], and %q is none", field, name)
	}
	return nil
}

func (c *Cab) check(names names, addresses map[netip.Addr]bool) error {
	switch {
	case text.NameKey(c.Name) == "" || c.Role == "":
		return errors.New(`a cab needs a name and a role ("host", "join" or "idle")`)
	case names[text.NameKey(c.Name)]:
		return fmt.Errorf("two cabs are named %q: give each its own name", c.Name)
	case c.Address.IsValid() && addresses[c.Address.Addr()]:
		return fmt.Errorf("two cabs have the address %v: give each its own", c.Address.Addr())
	case c.Start < 0 || c.JoinAfter < 0:
		return errors.New("start and join_after cannot be negative")
	}
	names[text.NameKey(c.Name)], addresses[c.Address.Addr()] = true, true
	if c.Role != cab.Idle {
		c.Songs = cmp.Or(c.Songs, 1)
	}
	_, err := cab.New(c.config(wire.Codec{Framing: wire.Plain()}, 0, false))
	return err
}

// Defaults for where no cabinet can join, which might lack the song.
const (
	defaultMusic      = 11692
	defaultSongLength = 3 * time.Second
)

func (c *Cab) config(codec wire.Codec, seed uint64, onLAN bool) cab.Config {
	config := cab.Config{
		Framing: codec.Framing,
		Versions: wire.Versions{
			ROM: cmp.Or(c.ROMVersion, codec.Versions.ROM), Data: cmp.Or(c.DataVersion, codec.Versions.Data),
		},
		Role: c.Role, Music: c.Music, Songs: int(c.Songs), SongLength: c.SongLength,
		JoinAfter: cmp.Or(c.JoinAfter, -1),
		Players:   []cab.Player{cab.Bot{Name: c.Name, Rating: c.Rating, Skill: float64(c.Skill), Seed: seed}},
	}
	config.Settings.EventMode, config.KeepRecruiting = c.EventMode, true
	if text.NameKey(c.Partner) != "ANY" {
		config.Partner = c.Partner
	}
	if c.Name2 != "" {
		second := cab.Bot{Name: c.Name2, Rating: c.Rating, Skill: float64(c.Skill), Seed: ^seed}
		config.Players = append(config.Players, second)
	}
	if c.Role == cab.Host && !onLAN {
		config.Music, config.SongLength = cmp.Or(c.Music, defaultMusic), cmp.Or(c.SongLength, defaultSongLength)
	}
	return config
}

func (p Path) check() error {
	if p.Delay != nil && *p.Delay < 0 || p.Jitter != nil && *p.Jitter < 0 {
		return errors.New("delay and jitter cannot be negative")
	}
	return nil
}

func (f *Fault) check(names names) error {
	inParty := func(state wire.ClientStateID) bool {
		return state == wire.StateFirst || state >= wire.StateConnect && state <= wire.StateResult
	}
	ofCab := f.Misbehavior != Misbehavior{} || f.Leave || f.Recover || f.Partition || f.Disconnect
	switch {
	case f.At < 0:
		return errors.New("at cannot be negative")
	case !inParty(f.When) || !inParty(f.StallIn):
		return errors.New("when and stall_in take a state from Connect to Result")
	case !ofCab && !f.ofNetwork():
		return errors.New("this fault does nothing: give it an effect, such as loss, leave or stall_in")
	case f.Cab == "" && (ofCab || f.When != wire.StateFirst):
		return errors.New("this fault needs the cab that it happens to")
	case f.Cab == "":
		return f.Path.check()
	}
	return cmp.Or(names.check("cab", f.Cab), f.Path.check())
}

// ofNetwork reports whether f needs a LAN in memory.
func (f *Fault) ofNetwork() bool { return f.Path != Path{} || f.Partition || f.Heal || f.Disconnect }

func (e *Expect) check(names names) error {
	if *e == (Expect{Cab: e.Cab}) {
		return errors.New("this expects nothing: give it songs, aborted, rank, min_achievement, " +
			"max_achievement, full_chain or agrees_with")
	}
	return cmp.Or(names.check("cab", e.Cab), names.check("agrees_with", cmp.Or(e.AgreesWith, e.Cab)))
}
