// Package scenario runs cabs, faults on a timeline and expected outcomes, for
// `partylinkd sim`.
package scenario

import (
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/wire"
)

// MaxCabs is the most cabs in one scenario.
const MaxCabs = 10_000

// A Scenario is a scenario file.
type Scenario struct {
	Name string `toml:"name"`
	Seed uint64 `toml:"seed"`
	// Timeout ends the run. Zero means the longest song's time and a minute.
	Timeout time.Duration `toml:"timeout"`
	// Network is how the LAN behaves from the start.
	Network Path     `toml:"network"`
	Cabs    []Cab    `toml:"cab"`
	Faults  []Fault  `toml:"fault"`
	Expect  []Expect `toml:"expect"`
}

// A Cab is one [[cab]] table.
type Cab struct {
	Name       string        `toml:"name"`
	Name2      string        `toml:"name2"`
	Role       cab.Role      `toml:"role"`
	Address    Address       `toml:"address"`
	Start      time.Duration `toml:"start"`
	Music      int32         `toml:"music"`
	Songs      Count         `toml:"songs"`
	SongLength time.Duration `toml:"song_length"`
	JoinAfter  time.Duration `toml:"join_after"`
	Partner    string        `toml:"partner"`
	Rating     int32         `toml:"rating"`
	Skill      Skill         `toml:"skill"`
	EventMode  bool          `toml:"event_mode"`

	ROMVersion  wire.Version `toml:"rom_version"`
	DataVersion wire.Version `toml:"data_version"`
}

// A Path has the faults of a network. What is left out stays as it was.
type Path struct {
	Delay     *time.Duration `toml:"delay"`
	Jitter    *time.Duration `toml:"jitter"`
	Loss      *Chance        `toml:"loss"`
	Duplicate *Chance        `toml:"duplicate"`
	Reorder   *Chance        `toml:"reorder"`
	Split     *Chance        `toml:"split"`
	Join      *Chance        `toml:"join"`
	Reset     *Chance        `toml:"reset"`
}

// A Fault is one [[fault]] table: something that happens to a cab, or with no cab
// the whole network.
type Fault struct {
	Cab string `toml:"cab"`
	// At counts from the start or, with When, from the cab's first entering that state.
	At   time.Duration      `toml:"at"`
	When wire.ClientStateID `toml:"when"`

	Path
	Partition  bool `toml:"partition"`
	Heal       bool `toml:"heal"`
	Disconnect bool `toml:"disconnect"`

	Misbehavior
	Leave   bool `toml:"leave"`
	Recover bool `toml:"recover"`
}

// Misbehavior adds to a cab's faults until a [Fault] has it recover.
type Misbehavior struct {
	StallIn        wire.ClientStateID `toml:"stall_in"`
	DropHeartbeats bool               `toml:"drop_heartbeats"`
	SkipEvery      uint8              `toml:"skip_every"`
	WrongVersion   bool               `toml:"wrong_version"`
	WrongGroup     bool               `toml:"wrong_group"`
	WrongMusic     bool               `toml:"wrong_music"`
}

// An Expect is one [[expect]] table. All that it sets must hold.
type Expect struct {
	Cab string `toml:"cab"`
	// Songs is exactly how many the cab has finished when the run ends.
	Songs *int `toml:"songs"`
	// Aborted is the code, or part of the reason, for which one of its parties ended early.
	Aborted string `toml:"aborted"`

	// The rest is about its last result, and its first player in that.
	Rank           int      `toml:"rank"`
	MinAchievement *float64 `toml:"min_achievement"` // per cent
	MaxAchievement *float64 `toml:"max_achievement"`
	FullChain      *bool    `toml:"full_chain"`
	AgreesWith     string   `toml:"agrees_with"`
}

// A Chance is a probability, written as 0.05 or "5%".
type Chance float64

// UnmarshalText implements [encoding.TextUnmarshaler].
func (c *Chance) UnmarshalText(text []byte) error {
	number, percent := strings.CutSuffix(strings.TrimSpace(string(text)), "%")
	p, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if percent {
		p /= 100
	}
	if err != nil || !(p >= 0 && p <= 1) {
		return errors.New(`give a chance from 0 to 1, like 0.05, or in per cent, like "5%"`)
	}
	*c = Chance(p)
	return nil
}

// A Count is a whole number from 1 up. Zero means that it was left out.
type Count int32

// UnmarshalText implements [encoding.TextUnmarshaler].
func (c *Count) UnmarshalText(text []byte) error {
	n, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 32)
	if err != nil || n < 1 {
		return errors.New(`give a whole number from 1 up; a cab that plays nothing has role = "idle"`)
	}
	*c = Count(n)
	return nil
}

// A Skill is above 0 and at most 1. Zero means that it was left out.
type Skill Chance

// UnmarshalText implements [encoding.TextUnmarshaler].
func (s *Skill) UnmarshalText(text []byte) error {
	if err := (*Chance)(s).UnmarshalText(text); err != nil || *s == 0 {
		return errors.New("give a number above 0 and up to 1, which never misses")
	}
	return nil
}

// An Address is a cab's IPv4 address and subnet, which is /24 if left out.
type Address struct{ netip.Prefix }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (a *Address) UnmarshalText(text []byte) (err error) {
	cidr := strings.TrimSpace(string(text))
	if !strings.Contains(cidr, "/") {
		cidr += "/24"
	}
	if a.Prefix, err = netip.ParsePrefix(cidr); err != nil || !a.Addr().Is4() || a.Bits() < 8 || a.Bits() > 30 {
		return errors.New(`give an IPv4 address, like "192.168.172.11/24"`)
	}
	return nil
}

// Pairs returns the scenario in which n cabs pair off, ten to a subnet, and play
// one song. An odd one out stays idle.
func Pairs(n int, songLength time.Duration, seed uint64) (*Scenario, error) {
	if n < 2 || n > MaxCabs {
		return nil, fmt.Errorf("the number of cabs must be 2 to %d", MaxCabs)
	}
	if songLength <= 0 {
		return nil, errors.New("the song length must be above 0, such as 3s")
	}
	const perSubnet = 10
	s := &Scenario{Name: fmt.Sprintf("%d cabs in pairs", n), Seed: seed}
	for i := range n {
		c := Cab{Name: fmt.Sprint("CAB", i+1), Role: cab.Idle}
		subnet := i / perSubnet
		octets := [4]byte{10, byte(subnet >> 8), byte(subnet), byte(11 + i%perSubnet)}
		c.Address.Prefix = netip.PrefixFrom(netip.AddrFrom4(octets), 24)
		if i%2 == 1 {
			host := &s.Cabs[i-1]
			host.Role, host.SongLength = cab.Host, songLength
			c.Role, c.Partner = cab.Join, host.Name
			s.Expect = append(s.Expect, Expect{Cab: c.Name, Songs: new(1), AgreesWith: host.Name})
		}
		s.Cabs = append(s.Cabs, c)
	}
	return s, s.check(func(string, int) string { return s.Name })
}
