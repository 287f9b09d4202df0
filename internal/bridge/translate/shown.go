package translate

import (
	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/internal/bridge/relay"
	"github.com/partylinkd/partylinkd/internal/statefile"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/diag"
	"github.com/partylinkd/partylinkd/wire/lan"
)

// A shownFile keeps in a file the recruit that cabs list at one of the bridge's
// addresses. Only its start ticks take it off their lists, and a bridge that was
// killed may have nobody to learn them from. The file holds one plain frame, and
// exists only while that recruit is listed. The zero shownFile keeps nothing.
type shownFile struct {
	file   *statefile.File
	listed relay.Target // guarded by the table's lock
}

// openShownFile also returns the recruit that was left listed at the network's address, if any.
func openShownFile(dir, kind string, network lan.Network, log zerolog.Logger) (l shownFile, left *recruit) {
	l.file = statefile.ForLAN(dir, kind, network, func(err error) {
		diag.Wrap(RecruitNotStored, err, nil).Log(log)
	})
	// A file that is missing or damaged tells of nothing.
	if f, err := wire.Plain().Open(nil, l.file.Read()); err == nil {
		if left, err = readRecruit(f); err == nil {
			l.listed = left.id
		}
	}
	return l, left
}

// note takes in a StartRecruit or a FinishRecruit that has been broadcast.
func (l *shownFile) note(id relay.Target, f wire.Frame) {
	switch starts := f.Command == wire.CmdStartRecruit; {
	case l.file == nil:
	case starts && id != l.listed:
		l.listed = id
		l.file.Set(withoutUserIDs(f))
	case !starts && id == l.listed:
		l.listed = relay.Target{}
		l.file.Set(nil)
	}
}

// withoutUserIDs returns f, which has been checked and sealed before, as a plain frame.
func withoutUserIDs(f wire.Frame) []byte {
	f, _ = wire.Edit{UserID: func(wire.UserID) wire.UserID { return wire.GuestUserID }}.Apply(f)
	data, _ := wire.Plain().Seal(nil, f)
	return data
}
