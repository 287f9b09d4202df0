package survey

import (
	"slices"
	"testing"
	"time"
)

// holder has both boot roles for a time.
func holder(n byte, from, until int) model {
	return child(n).with(func(m *model) { m.delivery, m.setting, m.from, m.until = true, true, from, until })
}

func TestOurStandInRetakesAndGivesWayWithoutAFinding(t *testing.T) {
	watch(t, given, func(b *fixture) {
		b.start(holder(11, 0, 10))
		b.start(holder(50, 40, 61))
		b.start(holder(11, 61, 0))
		time.Sleep(2 * time.Minute)
		b.wantLogged(`"two_`, 0)
	})
}

func TestAnotherStandInGivesWayWithoutAWarning(t *testing.T) {
	watch(t, given, func(b *fixture) {
		b.start(holder(51, 0, 11))
		b.start(holder(11, 11, 0))
		time.Sleep(time.Minute)
		b.wantLogged(`"warn"`, 0)
		b.wantLogged(`{"previous":"192.168.172.51","successor":"192.168.172.11"}`, 2)
		if findings := b.Snapshot().Findings; len(findings) > 0 {
			t.Errorf("long afterwards: %+v", findings)
		}
	})
}

func TestRivalsAreLoggedEachTimeTheyReturn(t *testing.T) {
	watch(t, given, func(b *fixture) {
		b.start(holder(11, 0, 0))
		b.start(holder(12, 11, 30))
		b.start(holder(12, 61, 80))
		time.Sleep(2 * time.Minute)
		b.wantLogged(`"warn","finding":"two_delivery_servers"`, 2)
		b.wantLogged(`"warn","finding":"two_setting_hosts"`, 2)
		b.wantLogged(`"takeovers"`, 0)
	})
}

func TestAServerThatStopsIsLogged(t *testing.T) {
	watch(t, given, func(b *fixture) {
		b.start(holder(11, 0, 20))
		b.start(child(12))
		time.Sleep(time.Minute)
		b.wantLogged(`"no_delivery_server"`, 1)
	})
}

func TestAStrayIsNoRival(t *testing.T) {
	watch(t, given, func(b *fixture) {
		b.start(parent())
		b.start(holder(66, 11, 12).with(func(m *model) { m.codec.Framing = otherKey }))
		time.Sleep(time.Minute)
		b.wantLogged(`"two_`, 0)
	})
}

func TestTurnsThatAreFarApartAreNoRivalry(t *testing.T) {
	s, end := surveyOf(ourKey, 200, holder(11, 0, 30), holder(12, 60, 90), holder(11, 120, 0))
	if got := kindsOf(s.Summary(end).Findings); slices.Contains(got, TwoDeliveryServers) ||
		slices.Contains(got, TwoSettingHosts) {
		t.Errorf("findings are %v", got)
	}
}
