package tunnel

import (
	"encoding/json/v2"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/partylinkd/partylinkd/internal/test"
)

func copyDir(t *testing.T, source string) string {
	target := t.TempDir()
	if err := os.CopyFS(target, os.DirFS(source)); err != nil {
		t.Fatal(err)
	}
	return target
}

func TestRestartEndsOnlyThePredecessorsLink(t *testing.T) {
	const sample = "../../testdata/format1/site-1.json"
	image := t.TempDir()
	os.WriteFile(filepath.Join(image, "site-1.json"), test.Must(os.ReadFile(sample)), 0o600)
	for name, makeDirs := range map[string]func(*testing.T) (playing, idle string){
		"equal names":      func(t *testing.T) (string, string) { return t.TempDir(), t.TempDir() },
		"equal site IDs":   func(t *testing.T) (string, string) { return copyDir(t, image), copyDir(t, image) },
		"shared directory": func(t *testing.T) (string, string) { dir := t.TempDir(); return dir, dir },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				n := newInternet(t)
				playingDir, idleDir := makeDirs(t)
				dial := func(addr, dir string) *site {
					return n.start(addr, Config{Name: "pi", StateDir: dir, Peers: []string{listenerAddr}})
				}
				listener := n.start("10.0.0.1", Config{Name: "pi", StateDir: copyDir(t, image), Listen: ":50200"})
				playing := dial("10.0.1.1", playingDir)
				toPlaying, fromPlaying := listener.link(), playing.link()
				idle := dial("10.0.2.1", idleDir)
				toIdle := listener.link()

				n.Partition(playing.node)
				time.Sleep(5 * time.Second)
				idle.kill()
				idle = dial("10.0.2.1", idleDir)
				assertEnd(t, toIdle, 5*time.Second, ErrRestarted)
				n.Heal()
				assertEcho(t, toPlaying, fromPlaying, 5*time.Second)

				time.Sleep(time.Second)
				expected := []string{listener.Name(), playing.Name(), idle.Name()}
				slices.Sort(expected)
				if len(slices.Compact(slices.Clone(expected))) != 3 {
					t.Fatalf("names are not unique: %q", expected)
				}
				for _, s := range []*site{listener, playing, idle} {
					snapshot := s.Snapshot()
					names := []string{snapshot.Name}
					for _, remote := range snapshot.Sites {
						names = append(append(names, remote.Name), remote.Others...)
					}
					slices.Sort(names)
					if !slices.Equal(names, expected) {
						t.Errorf("%s lists %q, expected %q", snapshot.Name, names, expected)
					}
				}
				if listener.log.Count(playing.Name()) == 0 {
					t.Errorf("no log line has the name %s", playing.Name())
				}

				idleName := idle.Name()
				idle.stop()
				time.Sleep(time.Second)
				sites := listener.Snapshot().Sites
				isDown := func(s Site) bool { return s.Name == idleName && s.State == Down }
				if len(sites) != 2 || !slices.ContainsFunc(sites, isDown) {
					t.Errorf("expected %s to be down, got %+v", idleName, sites)
				}
			})
		})
	}
}

func TestCloneOfRunningSiteStartsDuringItsOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newInternet(t)
		config := Config{Name: "pi", StateDir: t.TempDir(), HardwareAddrs: []string{"a"}, Peers: []string{listenerAddr}}
		listener, original := n.listener(), n.start("10.0.1.1", config)
		toOriginal, fromOriginal := listener.link(), original.link()
		n.Partition(original.node)
		time.Sleep(5 * time.Second)
		config.StateDir, config.HardwareAddrs = copyDir(t, config.StateDir), []string{"b"}
		clone := n.start("10.0.2.1", config)
		listener.link()
		n.Heal()
		assertEcho(t, toOriginal, fromOriginal, 5*time.Second)
		if clone.self.Site == original.self.Site {
			t.Error("the clone kept the site ID")
		}
	})
}

func TestRestartIsRecognisedUnderAnotherName(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newInternet(t)
		config := Config{StateDir: t.TempDir(), Peers: []string{listenerAddr}}
		listener, before := n.listener(), n.start("10.0.1.1", named("old", config))
		link := listener.link()
		before.kill()
		n.start("10.0.2.1", named("new", config))
		assertEnd(t, link, 5*time.Second, ErrRestarted)
	})
}

func TestStateFileContents(t *testing.T) {
	sample := string(test.Must(os.ReadFile("../../testdata/format1/site-1.json")))
	for name, c := range map[string]struct {
		content          string
		loaded, replaced bool
	}{
		"format 1":      {sample, true, true},
		"empty":         {"", false, true},
		"truncated":     {sample[:30], false, true},
		"no site ID":    {`{"version":1}`, false, true},
		"later version": {`{"version":2,"site_id":[]}`, false, false},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			path := filepath.Join(dir, "site-1.json")
			os.WriteFile(path, []byte(c.content), 0o600)
			e := test.Must(New(Config{Secret: NewSecret(), StateDir: dir, HardwareAddrs: []string{"02:00:5e:00:53:01"}}))
			defer e.Close()
			if loaded := e.self.Site == 0x3fa2c4d1907be655 && e.self.Predecessor == 0x81c07a5e22d4f9b3; loaded != c.loaded {
				t.Errorf("identity is %+v", e.self)
			}
			stored, _ := parseState(test.Must(os.ReadFile(path)))
			if replaced := stored.Site == e.self.Site && stored.Instance == e.self.ID; replaced != c.replaced {
				t.Errorf("stored state is %+v", stored)
			}
		})
	}
}

func TestUnwritableStateDirOnlyWarns(t *testing.T) {
	file, log := filepath.Join(t.TempDir(), "file"), new(test.Log)
	os.WriteFile(file, nil, 0o600)
	test.Must(New(Config{Secret: NewSecret(), StateDir: file, Log: log.Logger()})).Close()
	if countFindings(log, SiteIDNotStored) != 1 {
		t.Errorf("log: %s", log)
	}
}

func TestLargestPeerInfoFitsAMessage(t *testing.T) {
	addr := netip.MustParseAddrPort("[2001:1db8:1111:2222:3333:4444:5555:6666]:65535")
	addrs := slices.Repeat([]netip.AddrPort{addr}, maxAddresses)
	site := identity{ID: 1, Name: strings.Repeat(`"`, MaxName), Site: 1, Predecessor: 1}
	largest := peerInfo{Sites: slices.Repeat([]identity{site}, MaxSites-1), Public: addrs, Local: addrs}
	if size := len(test.Must(json.Marshal(largest))); size > MaxMessage {
		t.Errorf("size is %d bytes, limit is %d", size, MaxMessage)
	}
}

func FuzzState(f *testing.F) {
	f.Add(test.Must(os.ReadFile("../../testdata/format1/site-1.json")))
	f.Fuzz(func(t *testing.T, data []byte) {
		if state, err := parseState(data); err == nil && (state.Site == 0 || state.Version != stateVersion) {
			t.Errorf("accepted %+v", state)
		}
	})
}
