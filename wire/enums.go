package wire

// ClientStateID is where a cab stands in a party.
type ClientStateID int32

// The states, in the order in which a party passes through them.
const (
	StateFirst ClientStateID = iota
	StateSetup
	StateWait
	StateConnect
	StateRequest
	StateJoined
	StateFinishSetting
	StateToReady
	StateBeginPlay
	StateAllBeginPlay
	StateReady
	StateSync
	StatePlay
	StateFinishPlay
	StateNews
	StateNewsEnd
	StateResult
	StateDisconnected
	StateFinish
	StateError
)

var clientStateIDNames = names[ClientStateID]{StateFirst, []string{
	"First", "Setup", "Wait", "Connect", "Request", "Joined", "FinishSetting",
	"ToReady", "BeginPlay", "AllBeginPlay", "Ready", "Sync", "Play", "FinishPlay",
	"News", "NewsEnd", "Result", "Disconnected", "Finish", "Error",
}}

// HasLeft reports whether a client that reports this state is out of its party.
func (c ClientStateID) HasLeft() bool { return c == StateWait || c > StateResult && c <= StateError }

func (c ClientStateID) String() string { return clientStateIDNames.of(c) }

// MarshalText implements [encoding.TextMarshaler].
func (c ClientStateID) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// UnmarshalText reads a name in any letter case.
func (c *ClientStateID) UnmarshalText(text []byte) error { return clientStateIDNames.parse(c, text) }

// JoinResultID is a host's answer to [RequestJoin].
type JoinResultID int32

// The answers of a host.
const (
	JoinNone JoinResultID = iota
	JoinSuccess
	JoinFull
	JoinNoRecruit
	JoinDisconnect
	JoinAlreadyJoined
	JoinDifferentGroup
	JoinDifferentMusic
	JoinDifferentEventMode
)

var joinResultIDNames = names[JoinResultID]{JoinNone, []string{
	"None", "Success", "Full", "NoRecruit", "Disconnect", "AlreadyJoined", "DifferentGroup",
	"DifferentMusic", "DifferentEventMode",
}}

func (j JoinResultID) String() string { return joinResultIDNames.of(j) }

// MarshalText implements [encoding.TextMarshaler].
func (j JoinResultID) MarshalText() ([]byte, error) { return []byte(j.String()), nil }

// UnmarshalText reads a name in any letter case.
func (j *JoinResultID) UnmarshalText(text []byte) error { return joinResultIDNames.parse(j, text) }

// Group is a cabinet's link setting. Linked cabs are in [GroupOn], the zero value.
type Group int32

// The groups. A cab in GroupOff takes no part in Party, Setting or Advertise.
const (
	GroupOn Group = iota
	GroupOff
)

var groupNames = names[Group]{GroupOn, []string{"ON", "OFF"}}

func (g Group) String() string { return groupNames.of(g) }

// MarshalText implements [encoding.TextMarshaler].
func (g Group) MarshalText() ([]byte, error) { return []byte(g.String()), nil }

// UnmarshalText reads a name in any letter case.
func (g *Group) UnmarshalText(text []byte) error { return groupNames.parse(g, text) }

// KickBy is the reason for a [Kick].
type KickBy int32

// The reasons for a kick. A cabinet always sends KickByNone.
const (
	KickByNone KickBy = iota
	KickByCancel
	KickByStart
	KickByDisconnect
)

var kickByNames = names[KickBy]{KickByNone, []string{"None", "Cancel", "Start", "Disconnect"}}

func (k KickBy) String() string { return kickByNames.of(k) }

// MarshalText implements [encoding.TextMarshaler].
func (k KickBy) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText reads a name in any letter case.
func (k *KickBy) UnmarshalText(text []byte) error { return kickByNames.parse(k, text) }

// PartyStance says whom a recruit is meant for.
type PartyStance int32

// The stances of a recruit.
const (
	StanceOnlyFriend PartyStance = iota
	StanceEveryOne
)

var partyStanceNames = names[PartyStance]{StanceOnlyFriend, []string{"OnlyFriend", "EveryOne"}}

func (p PartyStance) String() string { return partyStanceNames.of(p) }

// MarshalText implements [encoding.TextMarshaler].
func (p PartyStance) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText reads a name in any letter case.
func (p *PartyStance) UnmarshalText(text []byte) error { return partyStanceNames.parse(p, text) }

// AdvertiseKind tells the two kinds of attract screen apart.
type AdvertiseKind int32

// The kinds of Advertise round.
const (
	KindNone AdvertiseKind = iota
	KindAdvertise
	KindRanking
)

var advertiseKindNames = names[AdvertiseKind]{KindNone, []string{"None", "Advertise", "Ranking"}}

func (a AdvertiseKind) String() string { return advertiseKindNames.of(a) }

// MarshalText implements [encoding.TextMarshaler].
func (a AdvertiseKind) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

// UnmarshalText reads a name in any letter case.
func (a *AdvertiseKind) UnmarshalText(text []byte) error { return advertiseKindNames.parse(a, text) }

// FullCombo grades a song played without a miss.
type FullCombo int32

// The grades: full combo and all perfect, each with a plus.
const (
	FullComboNone FullCombo = iota
	FullComboFC
	FullComboFCPlus
	FullComboAP
	FullComboAPPlus
)

var fullComboNames = names[FullCombo]{FullComboNone, []string{"None", "FC", "FC+", "AP", "AP+"}}

func (f FullCombo) String() string { return fullComboNames.of(f) }

// MarshalText implements [encoding.TextMarshaler].
func (f FullCombo) MarshalText() ([]byte, error) { return []byte(f.String()), nil }

// UnmarshalText reads a name in any letter case.
func (f *FullCombo) UnmarshalText(text []byte) error { return fullComboNames.parse(f, text) }

// Difficulty is the chart that a seat plays.
type Difficulty int32

// The difficulties. DifficultyNone marks an empty seat.
const (
	DifficultyNone Difficulty = iota - 1
	DifficultyBasic
	DifficultyAdvanced
	DifficultyExpert
	DifficultyMaster
	DifficultyReMaster
)

var difficultyNames = names[Difficulty]{DifficultyNone, []string{
	"None", "Basic", "Advanced", "Expert", "Master", "Re:Master",
}}

func (d Difficulty) String() string { return difficultyNames.of(d) }

// MarshalText implements [encoding.TextMarshaler].
func (d Difficulty) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText reads a name in any letter case.
func (d *Difficulty) UnmarshalText(text []byte) error { return difficultyNames.parse(d, text) }
