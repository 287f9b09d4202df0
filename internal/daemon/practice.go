package daemon

import (
	"context"
	"io"
	"os"
	"strings"

	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/internal/config"
	"github.com/partylinkd/partylinkd/internal/console/summary"
	"github.com/partylinkd/partylinkd/internal/input"
	"github.com/partylinkd/partylinkd/internal/text"
	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/partylink/history"
	"github.com/partylinkd/partylinkd/partylink/record"
)

// seatPlayers sets cfg.Players, and gives them the runs of ReplayFile and HistoryFile.
// HistoryFile must be open, since both may name one file that did not exist before.
func (o *CabOptions) seatPlayers(ctx context.Context, cfg *cab.Config, warnings io.Writer) error {
	replay := &cab.Replay{Rival: o.Players.ReplayPlayer, Log: cfg.Log}
	if strings.EqualFold(replay.Rival, cab.AnyRival) {
		replay.Rival = cab.AnyRival
	}
	replayFile := o.Players.ReplayFile
	if replayFile != "" {
		if err := loadRuns(ctx, &replay.Runs, replayFile, warnings); err != nil {
			return config.WrapError(err, "replay")
		}
		cfg.Log.Info().Int("charts", replay.Charts()).Msg("read the runs to replay")
	}
	localRuns := &replay.Runs
	if o.HistoryFile != "" && !isSameFile(replayFile, o.HistoryFile) {
		localRuns = loadHistoryRuns(ctx, o.HistoryFile, cfg.Log)
	}

	replay.Bot = o.Players.First
	replay.Bot.Pace = localRuns
	cfg.Players = o.Players.newPlayers(replay.Bot)
	if replayFile != "" {
		cfg.Players[0] = replay
	}
	if replayFile != "" || o.HistoryFile != "" {
		cfg.OnParty = trackBests(localRuns, cfg.OnParty, cfg.Log)
	}
	return nil
}

// trackBests returns a handler that logs each new best, adds the party to runs, and calls next if it is set.
func trackBests(runs *cab.Runs, next func(record.Party), log zerolog.Logger) func(record.Party) {
	return func(party record.Party) {
		for _, best := range runs.FindImprovements(party) {
			log.Info().Str("player", text.FoldName(best.Name)).Int32("music", party.Music).
				Stringer("difficulty", best.Difficulty).Stringer("achievement", best.Achievement).
				Str("gain", "+"+best.Gain.String()).Msg("new best")
		}
		runs.Add(party)
		if next != nil {
			next(party)
		}
	}
}

// loadHistoryRuns never fails, since a history that cannot be read must not stop play.
// It does not read a pipe or a device, which would block.
func loadHistoryRuns(ctx context.Context, path string, log zerolog.Logger) *cab.Runs {
	runs := new(cab.Runs)
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return runs
	}
	if err := loadRuns(ctx, runs, path, io.Discard); err != nil {
		log.Warn().Err(err).Msg("cannot read the earlier runs of the history")
	}
	return runs
}

func loadRuns(ctx context.Context, runs *cab.Runs, path string, warnings io.Writer) error {
	file, err := input.Open(ctx, path)
	if err != nil {
		return err
	}
	defer file.Close()
	reader := summary.Reader{InputName: path, Warnings: warnings}
	for party := range reader.Parties(ctx, history.Read(file)) {
		runs.Add(party)
	}
	return reader.Finish(ctx)
}

func isSameFile(firstPath, secondPath string) bool {
	first, firstErr := os.Stat(firstPath)
	second, secondErr := os.Stat(secondPath)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}
