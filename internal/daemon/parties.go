package daemon

import (
	"github.com/partylinkd/partylinkd/internal/activity"
	"github.com/partylinkd/partylinkd/internal/config"
	"github.com/partylinkd/partylinkd/internal/console"
	"github.com/partylinkd/partylinkd/internal/explain"
	"github.com/partylinkd/partylinkd/internal/status"
	"github.com/partylinkd/partylinkd/partylink/history"
	"github.com/partylinkd/partylinkd/partylink/music"
	"github.com/partylinkd/partylinkd/partylink/record"
)

// A PartyLog passes finished parties to the history file and the status page.
type PartyLog struct {
	// OnParty never blocks. It is nil if there is neither a history nor a page.
	OnParty func(record.Party)
	// Recent adds the latest parties to a status, and titles to the sources before it.
	Recent status.Source
	// Activity is the feed behind the page's /api/events. It is nil if there is no page.
	Activity *activity.Feed
}

// OpenPartyLog opens historyFile, if that is set, until the command ends, and connects
// page to the returned log's Activity.
func OpenPartyLog(out *console.Console, historyFile string, page *StatusOptions,
	songs music.Catalog) (PartyLog, error) {
	if historyFile == "" && page.Addr == "" {
		return PartyLog{}, nil
	}
	var recent status.Recent
	var file *history.Writer
	if historyFile != "" {
		var err error
		file, err = history.Open(historyFile, out.Logger())
		if err != nil {
			return PartyLog{}, config.WrapError(err, "history")
		}
		out.Defer(file.Close)
	}
	if page.Addr != "" {
		page.events = status.EventSource{Feed: activity.NewFeed(), Titles: songs}
	}
	return PartyLog{
		Activity: page.events.Feed,
		OnParty: func(party record.Party) {
			party.Title, party.Reason = songs.Title(party.Music), explain.PartyEnd(&party)
			recent.Add(party)
			if file != nil {
				file.Add(party)
			}
		},
		Recent: func(s *status.Status) {
			recent.Show(s)
			s.SetTitles(songs.Title)
		},
	}, nil
}
