package bridge

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/partylinkd/partylinkd/wire"
)

func (a *arcade) shownFiles() []string {
	synctest.Wait()
	paths, _ := filepath.Glob(filepath.Join(a.disk, "shown-*"))
	return paths
}

func TestARestartWithdrawsWhatNoOtherBridgeRemembers(t *testing.T) {
	twoSites(t, func(w *world, hosts, guests *arcade) {
		guests.addDisk()
		time.Sleep(settle)
		list := guests.listing()
		recruit(hosts.Node(), 7)
		guests.kill()
		hosts.kill()
		w.wantSongs(list, 7)
		guests.start()
		time.Sleep(settle)
		w.wantSongs(list)
		if left := guests.shownFiles(); len(left) > 0 {
			w.Errorf("%v is left behind", left)
		}
	})
}

func TestAStateFileHoldsNoUserIDAndGoesWithItsRecruit(t *testing.T) {
	twoSites(t, func(w *world, hosts, guests *arcade) {
		guests.addDisk()
		time.Sleep(settle)
		host := hosts.Node()
		info := recruitAt(host.Addr(), 7)
		info.Mecha.Seats[0].UserID = 12345678
		host.Port(wire.PartyPort).Broadcast(&wire.StartRecruit{RecruitInfo: info})
		time.Sleep(time.Second)
		paths := guests.shownFiles()
		if len(paths) != 1 {
			w.Fatalf("state files: %v", paths)
		}
		if data, _ := os.ReadFile(paths[0]); !bytes.Contains(data, []byte(`"UserIDs"`)) ||
			bytes.Contains(data, []byte("12345678")) {
			w.Errorf("the shownFile holds %q", data)
		}
		if guests.stop(); len(guests.shownFiles()) > 0 {
			w.Error("a shownFile outlives a clean exit")
		}
	})
}

func TestAFaultyDiskStopsNoRecruit(t *testing.T) {
	for name, folder := range map[string]string{"a file cut short": ".",
		"no folder can be made": "shown--192.168.172.50/below"} {
		t.Run(name, func(t *testing.T) {
			twoSites(t, func(w *world, hosts, guests *arcade) {
				guests.stop()
				list, disk := guests.listing(), w.TempDir()
				if err := os.WriteFile(filepath.Join(disk, "shown--192.168.172.50"), []byte{0x44, 1, 0, 0, 9},
					0o600); err != nil {
					w.Fatal(err)
				}
				guests.disk = filepath.Join(disk, folder)
				guests.start()
				time.Sleep(settle)
				recruit(hosts.Node(), 7)
				if w.wantSongs(list, 7); list.count() != 1 {
					w.Errorf("%d datagrams for one recruit", list.count())
				}
			})
		})
	}
}

// The cab lists a recruit of the bridge's last run, and has never broadcast.
func TestAGuestOfUnknownVersionsIsAnswered(t *testing.T) {
	inWorld(t, func(w *world) {
		w.silent = true
		guests := w.arcade(Config{})
		time.Sleep(settle)
		w.wantAnswer(askBridge(guests.Node(), 7), wire.JoinNoRecruit)
	})
}
