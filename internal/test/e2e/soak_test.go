//go:build manual

package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/internal/test/testbed"
	"github.com/partylinkd/partylinkd/internal/tunnel"
)

var soakTime = flag.Duration("soak", 20*time.Minute, "how long the faults go on")

// A daemon is one partylinkd on a machine of its own. A steady one is never
// restarted, so whatever it leaks adds up.
type daemon struct {
	*testbed.Host
	name    string
	steady  bool
	lan     *testbed.Switch // of its eth0, if it has one
	prefix  string
	online  bool // it has a wan0
	args    []string
	process *testbed.Process
}

func (d *daemon) start() { d.process = d.Partylinkd(append(d.args, "--http", "9100")...) }

func (d *daemon) metrics() map[string]float64 {
	values := make(map[string]float64)
	for line := range strings.Lines(d.Run("curl", "-sS", "--noproxy", "*", "--retry", "5", "--retry-connrefused", "http://127.0.0.1:9100/metrics")) {
		if name, value, ok := strings.Cut(strings.TrimSpace(line), " "); ok {
			values[name], _ = strconv.ParseFloat(value, 64)
		}
	}
	return values
}

// soakWorld has four parties at a time: across a direct link, across a
// rendezvous, through the gateway, and between two WorldLink cabs.
func soakWorld(t *testing.T) (all []*daemon) {
	internet, secret := testbed.NewSwitch(t), filepath.Join(t.TempDir(), "link.secret")
	if err := os.WriteFile(secret, []byte(tunnel.NewSecret().Reveal()), 0o600); err != nil {
		t.Fatal(err)
	}
	add := func(name string, steady bool, lan *testbed.Switch, lanAddr, wanAddr, args string) {
		d := &daemon{Host: testbed.NewHost(t), name: name, steady: steady, lan: lan, prefix: lanAddr + "/24", online: wanAddr != "", args: strings.Fields(args)}
		if lan != nil {
			lan.Plug(d.Host, "eth0", d.prefix)
			d.args = append(d.args, "--lan", "eth0", "--key-file", testbed.KeyFile(), "--rom-version", "1.55.00", "--data-version", "1.55.03")
		}
		if d.online {
			internet.Plug(d.Host, "wan0", wanAddr+"/24")
		}
		d.start()
		all = append(all, d)
	}
	const (
		host  = "cab --role host --music 11692 --song-length 8s --name "
		guest = "cab --role join --join-after 0s --partner "
		lobby = " --worldlink http://203.0.113.100:20100"
	)
	site := func(name string, steadyBridge, steadyCab bool, wanAddr, bridge, cab string) {
		lan := testbed.NewSwitch(t)
		add("bridge "+name, steadyBridge, lan, bridgeOnLAN, wanAddr, "bridge --stand-in --child "+stockCab+" "+bridge)
		add("cab "+name, steadyCab, lan, stockCab, "", cab+" --setting child --delivery client --advertise 7s")
	}
	add("hub", true, nil, "", "203.0.113.100", "hub --drain 2s")
	add("rendezvous", false, nil, "", "203.0.113.101", "hub --rendezvous :20102 --drain 2s")
	site("A", true, true, "203.0.113.1", "--listen :50200 --secret-file "+secret, host+"A")
	site("B", false, true, "203.0.113.2", "--peer 203.0.113.1:50200 --secret-file "+secret, guest+"A")
	site("C", true, false, "203.0.113.3", "--via 203.0.113.101:20102 --secret-file "+secret, host+"C")
	site("D", true, false, "203.0.113.4", "--via 203.0.113.101:20102 --secret-file "+secret, guest+"C")
	site("E", true, true, "203.0.113.5", "--pseudonym-file "+filepath.Join(t.TempDir(), "pseudonyms")+lobby, host+"E")
	add("cab F", false, nil, "", "203.0.113.6", guest+"E"+lobby)
	add("cab G", false, nil, "", "203.0.113.7", host+"G"+lobby)
	add("cab H", true, nil, "", "203.0.113.8", guest+"G"+lobby)
	return all
}

// disturb makes one fault, and returns how to end it.
func (d *daemon) disturb(dice *rand.Rand) (what string, undo func()) {
	switch roll := dice.IntN(4); {
	case roll == 0 && !d.steady:
		d.process.Kill()
		return "killed", d.start
	case roll == 1 && !d.steady:
		d.process.Stop()
		return "stopped", d.start
	case roll == 2 && d.lan != nil:
		d.IP("link delete eth0")
		return "interface recreated", func() { d.lan.Plug(d.Host, "eth0", d.prefix) }
	case d.lan != nil && (!d.online || dice.IntN(3) == 0):
		d.IP("link set eth0 down")
		return "interface down", func() { d.IP("link set eth0 up") }
	}
	loss := []int{20, 100}[dice.IntN(2)]
	d.Run("nft", fmt.Sprintf(`add table ip soak; add chain ip soak in { type filter hook input priority 0; }; `+
		`add rule ip soak in iifname "wan0" numgen random mod 100 <= %d drop`, loss-1))
	return fmt.Sprintf("%d%% loss", loss), func() { d.Run("nft", "delete table ip soak") }
}

// awaitSongs waits until every cab has finished two more songs.
func awaitSongs(t *testing.T, all []*daemon) {
	const songs = "partylinkd_songs_finished_total"
	before := make(map[*daemon]float64)
	for _, d := range all {
		before[d] = d.metrics()[songs]
	}
	deadline := time.Now().Add(3 * time.Minute)
	for _, d := range all {
		for d.args[0] == "cab" && d.metrics()[songs] < before[d]+2 {
			if time.Sleep(time.Second); time.Now().After(deadline) {
				t.Fatalf("%s finishes no songs", d.name)
			}
		}
	}
}

var footprintMetrics = []string{"go_goroutines", "process_open_fds", "go_memstats_next_gc_bytes", "process_resident_memory_bytes"}

// footprints returns each steady daemon's medians over a few songs.
func footprints(all []*daemon) map[*daemon][]float64 {
	const rounds = 31
	samples, medians := make(map[*daemon][]map[string]float64), make(map[*daemon][]float64)
	for range rounds {
		for _, d := range all {
			if d.steady {
				samples[d] = append(samples[d], d.metrics())
			}
		}
		time.Sleep(700 * time.Millisecond)
	}
	for d, list := range samples {
		for _, name := range footprintMetrics {
			slices.SortFunc(list, func(a, b map[string]float64) int { return int(a[name] - b[name]) })
			medians[d] = append(medians[d], list[rounds/2][name])
		}
	}
	return medians
}

func TestSoak(t *testing.T) {
	testbed.NeedProgram(t, "nft")
	testbed.NeedProgram(t, "curl")
	all, dice := soakWorld(t), rand.New(rand.NewPCG(1, 1))
	awaitSongs(t, all)
	before := footprints(all)

	faults := make(map[string]int)
	for end := time.Now().Add(*soakTime); time.Now().Before(end); time.Sleep(time.Duration(dice.IntN(15)) * time.Second) {
		var undos []func()
		for _, i := range dice.Perm(len(all))[:4] {
			what, undo := all[i].disturb(dice)
			faults[what], undos = faults[what]+1, append(undos, undo)
		}
		for _, undo := range undos {
			time.Sleep([]time.Duration{0, 1, 1, 2, 2, 4, 8, 25}[dice.IntN(8)] * time.Second)
			undo()
		}
	}
	t.Log(faults)

	awaitSongs(t, all)
	after := footprints(all)
	for _, d := range all {
		if d.steady {
			was, is, totals := before[d], after[d], d.metrics()
			t.Logf("%-9s goroutines %v to %v, descriptors %v to %v, heap goal %.1f to %.1f MiB, resident %.1f to %.1f MiB, songs %v finished and %v not",
				d.name, was[0], is[0], was[1], is[1], was[2]/(1<<20), is[2]/(1<<20), was[3]/(1<<20), is[3]/(1<<20),
				totals["partylinkd_songs_finished_total"], totals["partylinkd_songs_aborted_total"])
			if is[0] > was[0] || is[1] > was[1] || is[2] > was[2]+1<<20 || is[3] > was[3]+3<<20 {
				t.Errorf("%s has grown", d.name)
			}
		}
		d.process.Stop()
	}
}
