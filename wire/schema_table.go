package wire

import "slices"

// anySession is the port of the commands that every TCP session has.
const anySession = 0

// schemas is indexed by command. The entry of an unknown command is zero.
var schemas = indexByCommand(
	newSchema[AdvocateDelivery](DeliveryPort, Broadcast).withBinary(addrField),

	newSchema[Hello](anySession, BothWays).withJSON(empty{}).markUnused(),
	newSchema[HeartBeatRequest](anySession, BothWays).withJSON(empty{}),
	newSchema[HeartBeatResponse](anySession, BothWays).withJSON(empty{}),

	newSchema[RequestJoin](PartyPort, ToHost).withJSON(requestJoinJSON{}),
	newSchema[CancelJoin](PartyPort, ToHost).withJSON(empty{}).markUnused(),
	newSchema[ClientPlayInfo](PartyPort, ToHost).withBinary(clientPlayInfoFields...),
	newSchema[ClientState](PartyPort, ToHost).withJSON(clientStateJSON{}),
	newSchema[UpdateMechaInfo](PartyPort, ToHost).withJSON(updateMechaJSON{}),
	newSchema[ResponseMeasure](PartyPort, ToHost).withJSON(empty{}),
	newSchema[FinishNews](PartyPort, ToHost).withJSON(finishNewsJSON{}),

	newSchema[StartRecruit](PartyPort, Broadcast).withJSON(struct{ RecruitInfo recruitJSON }{}),
	newSchema[FinishRecruit](PartyPort, Broadcast).withJSON(struct{ RecruitInfo recruitJSON }{}),

	newSchema[JoinResult](PartyPort, ToGuest).withJSON(joinResultJSON{}),
	newSchema[Kick](PartyPort, ToGuest).withJSON(recruitBody{}),
	newSchema[RequestMeasure](PartyPort, ToGuest).withJSON(empty{}),
	newSchema[StartPlay](PartyPort, ToGuest).withJSON(startPlayJSON{}),
	newSchema[PartyPlayInfo](PartyPort, ToGuest).withBinary(partyPlayInfoFields...),
	newSchema[PartyMemberInfo](PartyPort, ToGuest).withBinary(newMembersField(mechaFields...)),
	newSchema[PartyMemberState](PartyPort, ToGuest).withJSON(memberStateJSON{}),
	newSchema[StartClientState](PartyPort, ToGuest).withJSON(startStateJSON{}),

	newSchema[SettingHostAddress](SettingPort, Broadcast).withBinary(addrField, Field{Name: "Group", Type: TypeInt32}),
	newSchema[SettingRequest](SettingPort, ToHost).withJSON(settingRequestJSON{}),
	newSchema[SettingResponse](SettingPort, ToGuest).withJSON(settingResponseJSON{}),

	newSchema[AdvertiseRequest](AdvertisePort, Broadcast).withJSON(advertiserJSON{}),
	newSchema[AdvertiseResponse](AdvertisePort, Unicast).withJSON(advertiserJSON{}),
	newSchema[AdvertiseGo](AdvertisePort, Unicast).withJSON(advertiseGoJSON{}),
)

func indexByCommand(list ...Schema) (index [CmdAdvertiseGo + 1]Schema) {
	for _, schema := range list {
		index[schema.Command] = schema
	}
	return index
}

// The fields of the binary bodies. Their codecs are written out for speed, and
// TestSchemaMatchesBinaryCodec compares the two.
var (
	addrField = Field{Name: "Addr", Type: TypeAddr}

	scoreFields = []Field{
		{Name: "Achievement", Type: TypeInt32},
		{Name: "Combo", Type: TypeInt32},
		{Name: "MissCount", Type: TypeInt32},
		{Name: "Miss", Type: TypeBool},
		{Name: "GameOver", Type: TypeBool},
		{Name: "FullCombo", Type: TypeInt32},
	}

	clientPlayInfoFields = []Field{
		addrField,
		{Name: "Count", Type: TypeInt32},
		newSeatsField(slices.Concat([]Field{{Name: "Valid", Type: TypeBool}}, scoreFields)),
	}

	partyPlayInfoFields = []Field{
		newMembersField(
			addrField,
			Field{Name: "Active", Type: TypeBool},
			newSeatsField(slices.Concat([]Field{{Name: "Rank", Type: TypeUint8}}, scoreFields)),
		),
		{Name: "History", Type: TypeObject, Length: len(PartyPlayInfo{}.History), Fields: []Field{
			{Name: "Packet", Type: TypeInt32},
			{Name: "Chain", Type: TypeInt32},
		}},
		{Name: "Chain", Type: TypeInt32},
		{Name: "ChainMisses", Type: TypeInt32},
		{Name: "MaxChain", Type: TypeInt32},
		{Name: "CalcStatus", Type: TypeInt32},
		{Name: "FullChain", Type: TypeBool},
	}

	mechaFields = []Field{
		{Name: "Joined", Type: TypeBool},
		addrField,
		{Name: "Music", Type: TypeInt32},
		newSeatsField([]Field{
			{Name: "Entry", Type: TypeBool},
			{Name: "UserID", Type: TypeUserID},
			{Name: "Name", Type: TypeString},
			{Name: "Difficulty", Type: TypeInt32},
			{Name: "Icon", Type: TypeInt32},
			{Name: "Rating", Type: TypeInt32},
			{Name: "Class", Type: TypeInt32},
			{Name: "MaxClass", Type: TypeInt32},
			{Name: "UserType", Type: TypeInt32, Optional: true, Layout: LayoutNew},
		}),
	}
)

func newSeatsField(fields []Field) Field {
	return Field{Name: "Seats", Type: TypeObject, Length: len(MechaInfo{}.Seats), Fields: fields}
}

func newMembersField(fields ...Field) Field {
	return Field{Name: "Members", Type: TypeObject, Length: MaxMembers, PerCab: true, Fields: fields}
}
