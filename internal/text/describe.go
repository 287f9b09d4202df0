package text

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/partylinkd/partylinkd/wire"
)

// Describe returns m as one line, safe for a terminal and without user ids.
func Describe(m wire.Message) string { return DescribeTitled(m, "") }

// DescribeTitled is [Describe] with the title of the message's song, if that is known.
func DescribeTitled(m wire.Message, title string) string {
	if title != "" {
		title = " (" + Clean(title) + ")"
	}
	return strings.TrimSpace(m.Command().String() + " " + details(m, title))
}

// details gives the members of a message that a person looks for.
func details(message wire.Message, title string) string {
	switch m := message.(type) {
	case *wire.AdvocateDelivery:
		return m.Addr.String()
	case *wire.SettingHostAddress:
		return fmt.Sprintf("%v, group %v", m.Addr, m.Group)
	case *wire.SettingRequest:
		return "group " + m.Group.String()
	case *wire.SettingResponse:
		return fmt.Sprintf("group %v, valid %t, event mode %t, %d tracks", m.Group, m.Data.Valid, m.Data.EventMode,
			m.Data.EventTracks)
	case *wire.AdvertiseRequest:
		return advertiser(m.Advertiser)
	case *wire.AdvertiseResponse:
		return advertiser(m.Advertiser)
	case *wire.AdvertiseGo:
		return advertiser(m.Advertiser) + ", " + roundTrips(m.RoundTrips)
	case *wire.StartRecruit:
		return recruit(&m.RecruitInfo, title)
	case *wire.FinishRecruit:
		return recruit(&m.RecruitInfo, title)
	case *wire.RequestJoin:
		return fmt.Sprintf("%s, music %d%s%s, %v layout",
			mecha(&m.Mecha), m.Mecha.Music, title, mode(m.Group, m.EventMode), m.Layout)
	case *wire.UpdateMechaInfo:
		return mecha(&m.Mecha)
	case *wire.JoinResult:
		return m.Result.String()
	case *wire.Kick:
		return "by " + m.By.String()
	case *wire.ClientState:
		return m.State.String()
	case *wire.StartClientState:
		return m.State.String()
	case *wire.PartyMemberState:
		return m.States[0].String() + ", " + m.States[1].String()
	case *wire.PartyMemberInfo:
		return mecha(&m.Members[0]) + "; " + mecha(&m.Members[1])
	case *wire.StartPlay:
		return roundTrips(m.RoundTrips)
	case *wire.ClientPlayInfo:
		return report(m)
	case *wire.PartyPlayInfo:
		return merge(m)
	case *wire.FinishNews:
		return m.Addr.String()
	}
	return ""
}

func advertiser(a wire.Advertiser) string {
	return fmt.Sprintf("%v, group %v, kind %v", a.Addr, a.Group, a.Kind)
}

func roundTrips(r wire.RoundTrips) string {
	return fmt.Sprintf("round trip %v, longest %v", r.Own, r.Longest)
}

func recruit(r *wire.RecruitInfo, title string) string {
	return fmt.Sprintf("%s, music %d%s, %d of %d cabs%s",
		mecha(&r.Mecha), r.Music, title, r.JoinNumber, wire.MaxMembers, mode(r.Group, r.EventMode))
}

// mode says nothing of the usual settings.
func mode(group wire.Group, eventMode bool) (text string) {
	if group != wire.GroupOn {
		text += ", group " + group.String()
	}
	if eventMode {
		text += ", event mode"
	}
	return text
}

func mecha(m *wire.MechaInfo) string {
	if !m.Addr.IsValid() {
		return "nobody"
	}
	var players []string
	for _, seat := range m.Seats {
		if seat.Entry {
			players = append(players, Clean(seat.Name)+" ("+seat.Difficulty.String()+")")
		}
	}
	return m.Addr.String() + " " + cmp.Or(strings.Join(players, " and "), "with no players")
}

func report(m *wire.ClientPlayInfo) string {
	var text strings.Builder
	text.WriteString("#" + strconv.Itoa(int(m.Count)))
	for _, seat := range m.Seats {
		if !seat.Valid {
			continue
		}
		text.WriteString(" " + seat.Achievement.String() + " +" + strconv.Itoa(int(seat.Combo)))
		if seat.Miss {
			text.WriteString(" miss")
		}
		if seat.GameOver {
			text.WriteString(" skipped")
		}
	}
	return text.String()
}

func merge(m *wire.PartyPlayInfo) string {
	var text strings.Builder
	text.WriteString("chain " + strconv.Itoa(int(m.Chain)))
	for _, member := range m.Members {
		if !member.Addr.IsValid() {
			continue
		}
		text.WriteString(", " + member.Seats[0].Achievement.String())
		if second := member.Seats[1].Achievement; second > 0 {
			text.WriteString(" and " + second.String())
		}
	}
	if m.CalcStatus == wire.CalcFinal {
		text.WriteString(", final")
	}
	if m.FullChain {
		text.WriteString(", full chain")
	}
	return text.String()
}
