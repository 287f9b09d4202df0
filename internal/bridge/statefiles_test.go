package bridge

import (
	"os"
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/internal/bridge/opaque"
	"github.com/partylinkd/partylinkd/internal/statefile"
)

func TestOpaqueProofExpiresTenMinutesAfterLastRun(t *testing.T) {
	for downtime, valid := range map[time.Duration]bool{
		statefile.LeaseTTL - time.Second: true, statefile.LeaseTTL + time.Second: false,
	} {
		inWorld(t, func(w *world) {
			hosts, guests := w.arcade(borrowing()), w.arcade(borrowing(firstCab))
			guests.addDisk()
			recruitOnce(guests.NodeAt("192.168.172.12/24"))
			time.Sleep(statefile.LeaseTTL + 90*time.Second)
			guests.stop()
			time.Sleep(downtime)
			guests.start()
			time.Sleep(time.Minute)
			list := guests.listing()
			startHosting(hosts.cabMachine())
			if valid {
				w.wantSongs(list, 7)
				return
			}
			w.wantSongs(list)
			w.wantFinding(guests.Bridge, opaque.NeedsLocalRecruit)
		})
	}
}

func TestFormat1ShownFileIsWithdrawn(t *testing.T) {
	twoSites(t, func(w *world, _, guests *arcade) {
		guests.stop()
		list := guests.listing()
		guests.disk = w.TempDir()
		if err := os.CopyFS(guests.disk, os.DirFS("../../testdata/format1/state")); err != nil {
			w.Fatal(err)
		}
		guests.start()
		time.Sleep(settle)
		if remaining := guests.shownFiles(); list.count() == 0 || len(remaining) > 0 {
			w.Errorf("%d datagrams sent and files %v remain, expected a FinishRecruit and none", list.count(), remaining)
		}
	})
}
