package survey

import (
	"errors"
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/partylinkd/partylinkd/internal/statefile"
	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/lan/memlan"
)

var relay = Config{Framing: ourKey, VersionsOptional: true}

func remembering(config Config, memory *Memory) Config {
	config.Memory = memory
	return config
}

func TestSilenceIsNoProof(t *testing.T) {
	watch(t, relay, func(b *fixture) {
		b.start(child(50)) // our own echo
		time.Sleep(time.Hour)
		b.wantSending(ErrNotReady)
		b.wantLogged(`"finding":"waiting_for_verification"`, 1)
		b.start(child(12))
		b.wantReady(time.Hour, current)
	})
}

func TestASettingRequestIsProof(t *testing.T) {
	watch(t, relay, func(b *fixture) {
		listener, _ := b.Guard(b.node(host(50))).Listen(wire.SettingPort)
		time.Sleep(time.Minute)
		asker, _ := b.node(host(12)).Dial(b.t.Context(), netip.AddrPortFrom(host(50), wire.SettingPort))
		asker.Write(child(12).seal(&wire.SettingRequest{}))
		asker.Close()
		conn, _ := listener.Accept()
		io.Copy(io.Discard, conn)
		b.wantReady(time.Minute, current)
	})
}

func TestOneForeignRecruitMutesAnUnprovenLANForGood(t *testing.T) {
	memory := new(Memory)
	watch(t, remembering(given, memory), func(b *fixture) {
		b.start(stranger().with(func(m *model) { m.from, m.until = 2, 3 }))
		time.Sleep(time.Hour)
		b.wantSending(ErrMuted)
		b.wantLogged(`"verified":false`, 1)
		if got := kindsOf(b.Snapshot().Findings); !slices.Contains(got, WrongKey) {
			t.Errorf("findings are %v", got)
		}
	})
	watch(t, remembering(given, memory), func(b *fixture) { // after a pulled cable
		time.Sleep(time.Hour)
		b.wantSending(ErrMuted)
	})
}

func TestSilenceEndsAMuteOnAProvenLAN(t *testing.T) {
	watch(t, relay, func(b *fixture) {
		b.start(parent().with(func(m *model) { m.until = 1 }))
		b.start(stranger().with(func(m *model) { m.from, m.until = 20, 31 }))
		time.Sleep(30 * time.Second)
		b.wantSending(ErrMuted)
		b.wantReady(30*time.Second+maxRepeat, current)
	})
}

func TestACabThatChangesItsKeyTakesItsProofBack(t *testing.T) {
	watch(t, relay, func(b *fixture) {
		b.start(parent().with(func(m *model) { m.until = 10 }))
		b.start(parent().with(func(m *model) { m.codec.Framing, m.from, m.until = otherKey, 60, 70 }))
		time.Sleep(time.Hour)
		b.wantSending(ErrMuted)
	})
}

func TestTheProofOutlastsARestart(t *testing.T) {
	dir := t.TempDir()
	restart := func(config Config, test func(*fixture)) { watch(t, remembering(config, &Memory{Dir: dir}), test) }
	unproven := func(b *fixture) {
		if time.Sleep(time.Minute); b.Snapshot().State != Unproven {
			b.t.Errorf("the state is %v", b.Snapshot().State)
		}
	}
	restart(relay, func(b *fixture) {
		b.start(parent())
		b.wantReady(ListenTime, current)
	})
	restart(Config{Framing: otherKey, VersionsOptional: true}, unproven)
	restart(learner, func(b *fixture) {
		b.wantReady(ListenTime, current)
		b.start(parent().with(func(m *model) { m.codec.Versions = updated }))
		<-b.VersionsChanged()
	})
	restart(learner, func(b *fixture) {
		b.wantReady(ListenTime, updated)
		b.start(stranger().with(func(m *model) { m.until = 1 }))
		time.Sleep(time.Hour)
		b.wantSending(ErrMuted)
	})
	restart(given, func(b *fixture) { // not even version flags end the mute
		time.Sleep(time.Hour)
		b.wantSending(ErrMuted)
		b.wantLogged(`"earlier_cab":"192.168.172.66"`, 1)
		b.wantLogged(`proof--192.168.172.50"`, 1)
	})
	restart(Config{Framing: otherKey, Versions: current}, func(b *fixture) { b.wantReady(ListenTime, current) })
	restart(given, func(b *fixture) {
		b.start(parent())
		b.wantReady(ListenTime, current)
	})
	restart(given, func(b *fixture) { b.wantReady(ListenTime, current) })
}

func TestOnlyAWholeProofOfThisLANCounts(t *testing.T) {
	stored := `{"format":1,"subnet":"192.168.172.0/24","key_fingerprint":"` + fingerprint(ourKey) +
		`","holds":true,"last_run":"2000-01-01T00:00:00Z"}`
	for text, want := range map[string]error{
		stored:                           nil,
		stored[:40]:                      ErrNotReady,
		`{"format":2` + stored[11:]:      ErrNotReady,
		stored[:36] + "25" + stored[38:]: ErrNotReady,
	} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, "proof--192.168.172.50"), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		watch(t, remembering(relay, &Memory{Dir: dir}), func(b *fixture) {
			if time.Sleep(time.Minute); !errors.Is(b.refusal(false), want) {
				t.Errorf("with %s the refusal is %v", text, b.refusal(false))
			}
		})
	}
}

func TestProofExpiresTenMinutesAfterLastRun(t *testing.T) {
	for downtime, expected := range map[time.Duration]State{
		statefile.LeaseTTL - time.Second: Ready, statefile.LeaseTTL + time.Second: Unproven,
	} {
		for _, restartsProcess := range []bool{true, false} {
			synctest.Test(t, func(t *testing.T) {
				memory, network := &Memory{Dir: t.TempDir()}, memlan.New(1).MustAdd("192.168.172.50/24")
				first := test.Must(Listen(network, remembering(relay, memory)))
				first.hear(parent().packet(time.Now(), &wire.AdvocateDelivery{Addr: host(11)}))
				stop := test.Run(t, first.Run)
				time.Sleep(time.Hour + 30*time.Second)
				stop()
				time.Sleep(downtime)
				if restartsProcess {
					memory = &Memory{Dir: memory.Dir}
				}
				second := test.Must(Listen(network, remembering(relay, memory)))
				test.Run(t, second.Run)
				time.Sleep(time.Hour)
				if actual := second.State(); actual != expected {
					t.Errorf("state after %v is %v, expected %v", downtime, actual, expected)
				}
			})
		}
	}
}

func TestProofExpiresDuringSuspend(t *testing.T) {
	watch(t, relay, func(b *fixture) {
		b.start(parent().with(func(m *model) { m.until = 1 }))
		b.wantReady(ListenTime, current)
		b.mu.Lock()
		b.proof.Renew(time.Now().Add(-time.Hour))
		b.mu.Unlock()
		if err := b.refusal(false); !errors.Is(err, ErrNotReady) {
			t.Errorf("the first send returns %v, expected %v", err, ErrNotReady)
		}
		synctest.Wait()
		b.wantSending(ErrNotReady)
	})
}

func TestFormat1ProofFileLoads(t *testing.T) {
	config := remembering(Config{Framing: wire.Plain(), StandIn: true}, &Memory{Dir: "../../testdata/format1/state"})
	w := test.Must(Listen(memlan.New(1).MustAdd("192.168.172.50/24"), config))
	defer w.Close()
	expected := proofState{
		proofSubject: w.proof.proofSubject, Holds: true, Parent: host(11), Server: host(11),
		Versions: wire.Versions{ROM: 1_055_000, Data: 1_055_003},
	}
	if w.stored.proofState != expected {
		t.Errorf("stored proof is %+v, expected %+v", w.stored.proofState, expected)
	}
	expected.Holds = false // the file has no last_run
	if w.proof.proofState != expected {
		t.Errorf("proof in use is %+v, expected %+v", w.proof.proofState, expected)
	}
}
