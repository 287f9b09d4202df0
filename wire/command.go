package wire

import "strconv"

// A Command is the number in a frame's header that says what its body is.
type Command int32

// The commands. Each has a [Message] type of the same name.
const (
	CmdAdvocateDelivery   Command = 1
	CmdHello              Command = 6
	CmdHeartBeatRequest   Command = 7
	CmdHeartBeatResponse  Command = 8
	CmdRequestJoin        Command = 9
	CmdCancelJoin         Command = 10
	CmdClientPlayInfo     Command = 11
	CmdClientState        Command = 12
	CmdUpdateMechaInfo    Command = 13
	CmdResponseMeasure    Command = 14
	CmdFinishNews         Command = 15
	CmdStartRecruit       Command = 16
	CmdFinishRecruit      Command = 17
	CmdJoinResult         Command = 18
	CmdKick               Command = 19
	CmdRequestMeasure     Command = 20
	CmdStartPlay          Command = 21
	CmdPartyPlayInfo      Command = 22
	CmdPartyMemberInfo    Command = 23
	CmdPartyMemberState   Command = 24
	CmdStartClientState   Command = 25
	CmdSettingHostAddress Command = 26
	CmdSettingRequest     Command = 27
	CmdSettingResponse    Command = 28
	CmdAdvertiseRequest   Command = 29
	CmdAdvertiseResponse  Command = 30
	CmdAdvertiseGo        Command = 31
)

// Known reports whether this package has a message type for c.
func (c Command) Known() bool {
	return c >= 0 && int(c) < len(schemas) && schemas[c].newMessage != nil
}

// Schema returns the description of c, which is zero if c is unknown.
func (c Command) Schema() Schema {
	if !c.Known() {
		return Schema{}
	}
	return schemas[c]
}

// Travels reports whether known builds send c in any of the given directions.
func (c Command) Travels(directions Direction) bool {
	return c.Known() && !schemas[c].Unused && schemas[c].Direction&directions != 0
}

// UDPPort returns the port to which c is sent as a datagram, or zero if it never is.
func (c Command) UDPPort() uint16 {
	if !c.Travels(Broadcast | Unicast) {
		return 0
	}
	return schemas[c].Port
}

func (c Command) isBinary() bool { return c.Known() && schemas[c].minSize > 0 }

func (c Command) String() string {
	if !c.Known() {
		return "Command" + strconv.Itoa(int(c))
	}
	return schemas[c].Name
}

// MarshalText implements [encoding.TextMarshaler].
func (c Command) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// Each type of [Message] names its command.

func (*AdvocateDelivery) Command() Command   { return CmdAdvocateDelivery }
func (*Hello) Command() Command              { return CmdHello }
func (*HeartBeatRequest) Command() Command   { return CmdHeartBeatRequest }
func (*HeartBeatResponse) Command() Command  { return CmdHeartBeatResponse }
func (*RequestJoin) Command() Command        { return CmdRequestJoin }
func (*CancelJoin) Command() Command         { return CmdCancelJoin }
func (*ClientPlayInfo) Command() Command     { return CmdClientPlayInfo }
func (*ClientState) Command() Command        { return CmdClientState }
func (*UpdateMechaInfo) Command() Command    { return CmdUpdateMechaInfo }
func (*ResponseMeasure) Command() Command    { return CmdResponseMeasure }
func (*FinishNews) Command() Command         { return CmdFinishNews }
func (*StartRecruit) Command() Command       { return CmdStartRecruit }
func (*FinishRecruit) Command() Command      { return CmdFinishRecruit }
func (*JoinResult) Command() Command         { return CmdJoinResult }
func (*Kick) Command() Command               { return CmdKick }
func (*RequestMeasure) Command() Command     { return CmdRequestMeasure }
func (*StartPlay) Command() Command          { return CmdStartPlay }
func (*PartyPlayInfo) Command() Command      { return CmdPartyPlayInfo }
func (*PartyMemberInfo) Command() Command    { return CmdPartyMemberInfo }
func (*PartyMemberState) Command() Command   { return CmdPartyMemberState }
func (*StartClientState) Command() Command   { return CmdStartClientState }
func (*SettingHostAddress) Command() Command { return CmdSettingHostAddress }
func (*SettingRequest) Command() Command     { return CmdSettingRequest }
func (*SettingResponse) Command() Command    { return CmdSettingResponse }
func (*AdvertiseRequest) Command() Command   { return CmdAdvertiseRequest }
func (*AdvertiseResponse) Command() Command  { return CmdAdvertiseResponse }
func (*AdvertiseGo) Command() Command        { return CmdAdvertiseGo }
