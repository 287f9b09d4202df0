package survey

import (
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/diag"
	"github.com/partylinkd/partylinkd/wire/lan/memlan"
)

var (
	given   = Config{Framing: ourKey, Versions: current}
	learner = Config{Framing: ourKey}
)

func TestListensFirstAndIsQuietAlone(t *testing.T) {
	watch(t, given, func(b *fixture) {
		time.Sleep(ListenTime - time.Millisecond)
		b.wantSending(ErrNotReady)
		b.wantReady(ListenTime, current)
		time.Sleep(time.Hour)
		b.wantLogged(`"warn"`, 0)
		b.wantLogged(`"silence"`, 1)
	})
}

func TestLearnsTheVersionsOfMostCabs(t *testing.T) {
	watch(t, learner, func(b *fixture) {
		b.start(child(2).with(func(m *model) { m.codec.Versions = updated }))
		b.start(parent())
		b.start(child(12))
		b.wantReady(ListenTime, current)
		time.Sleep(time.Hour)
		if b.changedVersions() {
			t.Error("the odd cab changed the versions")
		}
		b.wantLogged(`"data_versions_differ"`, 1)
	})
}

func TestNeverLearnsFromDeliveryOrItself(t *testing.T) {
	watch(t, learner, func(b *fixture) {
		b.Guard(b.node(host(51)))
		b.start(child(50))
		b.start(child(51))
		b.start(child(1).with(func(m *model) { m.delivery, m.recruits = true, false }))
		b.start(child(12).with(func(m *model) { m.from, m.codec.Versions = 60, updated }))
		time.Sleep(59 * time.Second)
		b.wantSending(ErrNotReady)
		b.wantLogged(`"finding":"waiting_for_versions"`, 1)
		b.wantReady(time.Minute, updated)
	})
}

func TestMutesBesideAnotherFraming(t *testing.T) {
	for name, test := range map[string]struct {
		ours, theirs wire.Framing
		finding      diag.Kind
		framing      Framing
	}{
		"other key": {ourKey, otherKey, WrongKey, OtherKey},
		"plain":     {ourKey, wire.Plain(), MixedFraming, Plain},
		"encrypted": {wire.Plain(), ourKey, MixedFraming, NoKey},
	} {
		t.Run(name, func(t *testing.T) {
			watch(t, Config{Framing: test.ours, Versions: current}, func(b *fixture) {
				// The slowest cab, first heard at the last moment.
				b.start(child(12).with(func(m *model) { m.codec.Framing, m.from, m.until = test.theirs, 3, 60 }))
				time.Sleep(7 * time.Second)
				b.wantSending(ErrMuted)
				time.Sleep(50 * time.Second)
				b.wantSending(ErrMuted)
				if got := kindsOf(b.Snapshot().Findings); !slices.Contains(got, test.finding) {
					t.Errorf("findings are %v", got)
				}
				time.Sleep(time.Hour)
				b.wantSending(ErrMuted)
				b.start(parent().with(func(m *model) { m.codec.Framing = test.ours }))
				b.wantReady(time.Hour+57*time.Second, current)
				b.wantLogged(`"framing":"`+string(test.framing)+`"`, 1)
				b.wantLogged(`"warn","finding":"`+string(test.finding)+`"`, 1)
				b.wantLogged("dropped: ", 1)
			})
		})
	}
}

func TestWhatMutesOnceRunning(t *testing.T) {
	for gap, want := range map[time.Duration]error{
		0: nil, minRepeat - 1: nil, minRepeat: ErrMuted, maxRepeat: ErrMuted, maxRepeat + 1: nil,
	} {
		watch(t, given, func(b *fixture) {
			b.start(parent())
			b.wantReady(ListenTime, current)
			time.Sleep(time.Second)
			b.junk(host(66))
			b.wantSending(nil)
			time.Sleep(gap)
			for range 100 {
				b.junk(host(66))
			}
			b.junk(host(67))
			b.wantSending(want)
			time.Sleep(maxRepeat)
			b.wantSending(nil)
		})
	}
}

func TestAPlainNeighbourMutesEvenIfItsCommandsAreUnknown(t *testing.T) {
	watch(t, given, func(b *fixture) {
		frame, _ := wire.Plain().Seal(nil, wire.Frame{Versions: current, Command: 32})
		conn, _ := b.node(host(12)).ListenPacket(wire.PartyPort)
		for range 3 {
			conn.Broadcast(frame)
			time.Sleep(3 * time.Second)
		}
		b.wantSending(ErrMuted)
	})
}

func TestJunkFromAValidSourceDoesNotMute(t *testing.T) {
	watch(t, given, func(b *fixture) {
		b.junk(host(12))
		synctest.Wait()
		b.start(child(12))
		b.wantReady(ListenTime, current)
		for range 30 {
			time.Sleep(2 * time.Second)
			b.junk(host(12))
			b.wantSending(nil)
		}
		if got := b.config.Drops.Counts()[string(wire.ErrDecrypt)]; got != 31 {
			t.Errorf("%d drops, want 31", got)
		}
	})
}

func TestAStrayProlongsOnlyTheFirstListening(t *testing.T) {
	watch(t, given, func(b *fixture) {
		time.Sleep(3 * time.Second)
		b.junk(host(66))
		time.Sleep(5 * time.Second)
		b.junk(host(67))
		b.wantReady(3*time.Second+RecruitListenTime, current)
		b.wantLogged(`"wrong_key"`, 0)
	})
}

func TestVersionsChange(t *testing.T) {
	newer := func(m *model) { m.codec.Versions, m.from = updated, 100 }
	t.Run("the teacher is updated", func(t *testing.T) {
		watch(t, learner, func(b *fixture) {
			b.start(parent().with(func(m *model) { m.until = 10 }))
			b.start(parent().with(newer))
			b.wantReady(ListenTime, current)
			<-b.VersionsChanged()
			b.wantReady(100*time.Second, updated)
			if time.Sleep(time.Hour); b.changedVersions() {
				t.Error("they changed twice")
			}
			b.wantLogged("versions_differ", 0)
		})
	})
	t.Run("the teacher is long gone", func(t *testing.T) {
		watch(t, learner, func(b *fixture) {
			b.start(parent().with(func(m *model) { m.until = 1 }))
			b.start(child(12).with(newer))
			b.wantReady(ListenTime, current)
			<-b.VersionsChanged()
			b.wantReady(cabMemory+5*time.Second, updated)
		})
	})
	t.Run("optional versions come late", func(t *testing.T) {
		watch(t, Config{Framing: ourKey, VersionsOptional: true}, func(b *fixture) {
			b.start(child(1).with(func(m *model) { m.delivery, m.recruits = true, false }))
			b.start(parent().with(newer))
			b.wantReady(ListenTime, wire.Versions{})
			<-b.VersionsChanged()
			b.wantReady(100*time.Second, updated)
		})
	})
	t.Run("given versions stay", func(t *testing.T) {
		watch(t, given, func(b *fixture) {
			b.start(parent().with(newer))
			b.wantReady(ListenTime, current)
			if time.Sleep(time.Hour); b.changedVersions() {
				t.Error("they changed")
			}
			b.wantLogged(`"local":["192.168.172.50"]`, 1)
		})
	})
}

func TestWithoutAFramingNothingMutes(t *testing.T) {
	watch(t, Config{}, func(b *fixture) {
		b.start(parent())
		b.start(child(12).with(func(m *model) { m.codec.Framing = wire.Plain() }))
		b.wantReady(ListenTime, wire.Versions{})
		time.Sleep(time.Minute)
		b.wantSending(nil)
		b.wantLogged(`"mixed_framing"`, 1)
	})
}

func TestHeardNamesRivalsButNotUs(t *testing.T) {
	watch(t, given, func(b *fixture) {
		b.start(child(50).with(func(m *model) { m.delivery, m.setting = true, true }))
		b.start(child(12).with(func(m *model) { m.delivery, m.announced = true, host(99) }))
		time.Sleep(5 * time.Second)
		synctest.Wait()
		delivery, setting := b.Heard(wire.DeliveryPort), b.Heard(wire.SettingPort)
		if r := delivery.Rival; r.Source != host(12) || r.Announced != host(99) ||
			r.HeardAt.Sub(b.began) != 4*time.Second {
			t.Errorf("delivery: %+v", delivery)
		}
		if !setting.Rival.IsZero() || !setting.Since.Equal(b.began) {
			t.Errorf("setting: %+v", setting)
		}
	})
}

func TestOurStandInGivesWayWithoutAWarning(t *testing.T) {
	watch(t, given, func(b *fixture) {
		b.start(child(50).with(func(m *model) { m.delivery, m.setting, m.from, m.until = true, true, 4, 11 }))
		b.start(parent().with(func(m *model) { m.from = 11 }))
		time.Sleep(time.Minute)
		b.wantLogged(`"warn"`, 0)
	})
}

func TestGoodbyesPassAfterRun(t *testing.T) {
	watch(t, given, func(b *fixture) {
		b.wantReady(ListenTime, current)
		b.Close()
		b.wantSending(nil)
	})
}

func TestReadyEndsWithTheWatcher(t *testing.T) {
	watch(t, learner, func(b *fixture) {
		time.AfterFunc(time.Minute, b.Close)
		if _, err := b.Ready(b.t.Context()); !errors.Is(err, errStopped) {
			t.Errorf("Ready = %v", err)
		}
	})
}

func TestWatcherOfBridgeLogsSilenceThenMissingRoles(t *testing.T) {
	watch(t, relay, func(b *fixture) {
		time.Sleep(time.Minute)
		b.wantLogged(`"finding":"silence"`, 1)
		b.start(child(12))
		time.Sleep(time.Minute)
		b.wantLogged(`"finding":"no_delivery_server"`, 1)
		b.wantLogged(`"finding":"no_setting_host"`, 1)
	})
}

func TestWatcherKeepsMismatchOfIdleCabUntilTTL(t *testing.T) {
	for kind, misconfigure := range map[diag.Kind]func(*model){
		DataVersionsDiffer: func(m *model) { m.codec.Versions = updated },
		MixedFraming:       func(m *model) { m.codec.Framing = wire.Plain() },
	} {
		watch(t, given, func(b *fixture) {
			findMismatch := func() *diag.Diagnostic {
				findings := b.Snapshot().Findings
				if index := slices.Index(kindsOf(findings), kind); index >= 0 {
					return findings[index]
				}
				return nil
			}
			b.start(child(12).with(misconfigure).with(func(m *model) { m.until = 20 }))
			time.Sleep(2 * idleTimeout)
			if finding := findMismatch(); finding == nil || len(finding.Fields["idle_cabs"].([]diag.Fields)) != 1 {
				t.Fatalf("%s after 2 minutes is %+v, expected one idle cab", string(kind), finding)
			}
			time.Sleep(cabMemory)
			if finding := findMismatch(); finding == nil || finding.Fields["idle_cabs"] == nil {
				t.Fatalf("%s after 12 minutes is %+v, expected an idle cab", string(kind), finding)
			} else if kind == DataVersionsDiffer && !finding.Minor {
				t.Error("the finding of an unlisted cab is not minor")
			}
			time.Sleep(mismatchTTL)
			if finding := findMismatch(); kind == DataVersionsDiffer && finding != nil {
				t.Errorf("the finding after mismatchTTL is %+v", finding)
			}
		})
	}
}

func TestAWatcherWithNoLogWorksOutNoFindings(t *testing.T) {
	w := test.Must(Listen(memlan.New(1).MustAdd("192.168.172.50/24"), given))
	defer w.Close()
	now := time.Now().Add(time.Minute)
	w.hear(parent().packet(now, &wire.AdvocateDelivery{Addr: host(11)}))
	if next := w.step(now); !next.IsZero() || len(w.findings.List()) > 0 {
		t.Errorf("it is next due at %v, and has logged %v", next, w.findings.List())
	}
	if kinds := kindsOf(w.survey.Summary(now).Findings); !slices.Contains(kinds, NoSettingHost) {
		t.Errorf("a report has %v", kinds)
	}
}

func TestAStandInIsNeverToldToAddItself(t *testing.T) {
	watch(t, Config{Framing: ourKey, StandIn: true}, func(b *fixture) {
		b.start(parent().with(func(m *model) { m.delivery, m.until = false, 10 }))
		time.Sleep(30 * time.Second)
		f := b.Snapshot().Findings
		if len(f) != 1 || f[0].Kind != NoSettingHost || f[0].Fields["yielded_to"] != host(11) {
			t.Errorf("findings are %+v", f)
		}
		b.wantLogged(`"finding":"no_delivery_server"`, 0)
	})
}

func TestWaitingReasonNamesOnlyRemoteDeliveryServer(t *testing.T) {
	deliveryOnly := func(m *model) { m.delivery, m.recruits, m.codec.Versions = true, false, updated }
	watch(t, learner, func(b *fixture) {
		b.start(child(50).with(deliveryOnly)) // the local address, which sorts first
		time.Sleep(time.Minute)
		reason := b.Snapshot().MutedReason
		if reason.Kind != WaitingForVersions || reason.Fields["delivery_server"] != nil {
			t.Errorf("with no remote server, the reason is %v", reason)
		}
		b.start(child(60).with(deliveryOnly))
		time.Sleep(time.Minute)
		reason = b.Snapshot().MutedReason
		if reason.Fields["delivery_server"] != host(60) || reason.Fields["delivery_versions"] != updated {
			t.Errorf("with a remote server, the reason is %v", reason)
		}
	})
}
