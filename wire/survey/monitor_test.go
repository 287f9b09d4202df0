package survey

import (
	"context"
	"errors"
	"net/netip"
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/wire/diag"
	"github.com/partylinkd/partylinkd/wire/lan"
)

// firewallMonitor cannot capture, and always diagnoses a firewall.
type firewallMonitor struct{}

func (firewallMonitor) Capture(context.Context, func(uint16) bool) error {
	return errors.ErrUnsupported
}
func (firewallMonitor) Delivered(*lan.Packet)      {}
func (firewallMonitor) Accepted()                  {}
func (firewallMonitor) Diagnose() *diag.Diagnostic { return diag.New(Firewall, nil) }

func (firewallMonitor) Resolve([]netip.Addr) []netip.Addr { return nil }

func listenOnLoopback(t *testing.T, config Config) *Watcher {
	network, err := lan.Open(lan.Spec{Prefix: netip.MustParsePrefix("127.0.0.1/8")})
	if err != nil {
		t.Skipf("no loopback LAN: %v", err)
	}
	w := test.Must(Listen(network.Passive(), config))
	t.Cleanup(w.Close)
	return w
}

func TestPhysicalLANWithoutMonitorListensForRecruits(t *testing.T) {
	w := listenOnLoopback(t, given)
	if send := w.judge(w.survey.since); send.until.Sub(w.survey.since) != RecruitListenTime {
		t.Errorf("%s for %v, expected %v", send.state, send.until.Sub(w.survey.since), RecruitListenTime)
	}
}

func TestMonitorDiagnosisReplacesSilence(t *testing.T) {
	w := listenOnLoopback(t, Config{NewMonitor: func(lan.Attachment) Monitor { return firewallMonitor{} }})
	w.updateDiagnosis()
	findings := w.withLocal([]*diag.Diagnostic{diag.New(Silence, nil)}, time.Now())
	if len(findings) != 1 || findings[0].Kind != Firewall {
		t.Errorf("findings are %v", findings)
	}
}
