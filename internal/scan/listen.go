package scan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/internal/explain"
	"github.com/partylinkd/partylinkd/internal/scan/adapter"
	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/lan"
	"github.com/partylinkd/partylinkd/wire/survey"
)

// An interfaceScan listens on one adapter: at each of its addresses, and by packet capture.
type interfaceScan struct {
	adapter    net.Interface
	prefixes   []netip.Prefix
	monitor    *adapter.Monitor
	conns      []lan.PacketConn
	captureErr error

	mu     sync.Mutex
	survey *survey.Survey
}

// scanInterfaces listens on the interfaces that options.LAN selects, and sends nothing.
func scanInterfaces(ctx context.Context, options Options) (*Result, error) {
	scans, disabled, err := openScans(options.LAN, options.Log)
	defer func() {
		for _, s := range scans {
			s.close()
		}
	}()
	if err != nil {
		return nil, err
	}
	began, names := time.Now(), []string{}
	ctx, cancel := context.WithTimeout(ctx, options.Duration)
	defer cancel()
	group := task.NewGroup(ctx)
	for _, s := range scans {
		s.survey, names = survey.New(options.Framing, began), append(names, s.adapter.Name)
		s.start(group, options.LAN != lan.Spec{})
	}
	options.Log.Info().Str("on", strings.Join(names, ", ")).Msgf("listening for %v", options.Duration)
	group.Wait()

	result := &Result{Listened: time.Since(began), Disabled: disabled}
	var lans []LAN
	for _, s := range scans {
		lans = append(lans, s.buildReport())
	}
	if len(lans) == 0 {
		report := survey.New(options.Framing, began).Summary(time.Now())
		lans = append(lans, LAN{Cabs: report.Cabs, Findings: explain.Diagnostics(report.Findings)})
	}
	slices.SortStableFunc(lans, compareLikelihood)
	result.LAN, result.Scanned = lans[0], slices.Clone(lans)
	result.Others = slices.DeleteFunc(lans[1:], func(l LAN) bool {
		return len(l.Cabs) == 0 || result.monitor.SharesLAN(l.Interface.Index)
	})
	if len(result.Cabs) == 0 && len(scans) != 1 {
		result.Name = cmp.Or(strings.Join(names, ", "), "no adapter")
	}
	return result, nil
}

// compareLikelihood puts first the adapter on which the cabs are likelier to be.
func compareLikelihood(a, b LAN) int {
	count := func(sign bool) int {
		if sign {
			return 1
		}
		return 0
	}
	signs := func(l LAN) []int {
		isReceiving, hasFault := l.monitor.HasReceivedCab(), l.Diagnosis.Kind != ""
		return []int{
			len(l.Cabs),
			count(isReceiving),
			count(isReceiving != hasFault), // a fault is a sign of cabs only where none is received
			count(len(l.Cabs) > 0 && adapter.IsRoutedVia(l.Interface, l.Cabs[0].Source)), // a cable has the lower metric
			count(l.Interface.Flags&net.FlagBroadcast != 0),
			count(l.Interface.Flags&net.FlagRunning != 0),
			count(!l.Configured), // nothing on its cable hands out addresses
			count(l.Diagnosis.Address.Masked() == defaultSubnet),
			count(!adapter.HasDefaultRoute(l.Interface)),
		}
	}
	return slices.Compare(signs(b), signs(a))
}

// openScans also returns the names of the adapters that are administratively down.
func openScans(spec lan.Spec, log zerolog.Logger) (scans []*interfaceScan, disabled []string, err error) {
	adapters, err := net.Interfaces()
	if err != nil {
		return nil, nil, err
	}
	addresses, err := lan.Attachments()
	if err != nil {
		return nil, nil, err
	}
	if spec.Prefix.IsValid() {
		network, err := lan.Open(spec)
		if err != nil {
			return nil, nil, err
		}
		addresses, spec.Interface = []lan.Attachment{network.Attachment()}, network.Attachment().Name
	}
	named := spec.Interface != ""
	for _, a := range adapters {
		switch {
		case named && !strings.EqualFold(a.Name, spec.Interface):
			continue
		case !named && (a.Flags&(net.FlagBroadcast|net.FlagLoopback) == 0 || adapter.IsPort(a)):
			continue
		case a.Flags&net.FlagUp == 0 && a.Flags&net.FlagLoopback == 0:
			disabled = append(disabled, a.Name)
			continue
		}
		s := &interfaceScan{adapter: a}
		scans = append(scans, s)
		for _, at := range addresses {
			if at.Index != a.Index || !at.CanBroadcast() {
				continue
			}
			s.prefixes = append(s.prefixes, at.Prefix)
			err := s.listenAt(at)
			if err != nil && named && !errors.Is(err, lan.ErrNotUp) {
				return scans, nil, err
			}
			if err != nil && at.Up {
				log.Warn().Str(zerolog.ErrorFieldName, explain.Error(err)).Msgf("not listening at %v", at)
			}
		}
		s.monitor = adapter.NewMonitor(a, s.prefixes...)
	}
	if named && len(scans)+len(disabled) == 0 {
		return nil, nil, fmt.Errorf("there is no adapter %q; this machine has %s", spec.Interface, lan.Describe())
	}
	return scans, disabled, nil
}

func (s *interfaceScan) listenAt(at lan.Attachment) error {
	network, err := lan.Open(lan.Spec{Interface: at.Name, Prefix: at.Prefix})
	if err != nil {
		return err
	}
	for port := uint16(wire.PartyPort); port <= wire.DeliveryPort; port++ {
		conn, err := network.Passive().ListenPacket(port)
		if err != nil {
			return err
		}
		s.conns = append(s.conns, conn)
	}
	return nil
}

func (s *interfaceScan) close() {
	for _, conn := range s.conns {
		conn.Close()
	}
}

func (s *interfaceScan) start(group *task.Group, isOnlyLAN bool) {
	group.Go(func(ctx context.Context) error {
		s.monitor.WatchOtherInterfaces(ctx, isOnlyLAN)
		<-ctx.Done()
		return nil
	})
	group.Go(func(ctx context.Context) error {
		s.captureErr = s.monitor.Sniff(ctx, adapter.Hooks{Datagram: s.receive})
		<-ctx.Done()
		return nil
	})
	for _, conn := range s.conns {
		group.Support(func(ctx context.Context) error {
			adapter.ReadPackets(ctx, conn, func(packet *lan.Packet) {
				s.monitor.Delivered(packet)
				s.receive(packet)
			})
			return nil
		})
	}
}

// receive may get a datagram from both the capture and a socket, which does no harm:
// a survey takes frames that come together for one.
func (s *interfaceScan) receive(packet *lan.Packet) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.survey.Hear(packet)
}

func (s *interfaceScan) buildReport() LAN {
	report := s.survey.Summary(time.Now())
	l := LAN{
		Cabs: report.Cabs, Interface: s.adapter, Diagnosis: s.monitor.Diagnose(), Hosts: s.monitor.Machines(),
		CaptureErr: s.captureErr, monitor: s.monitor,
	}
	if l.Diagnosis.Interface != "" {
		l.wrongInterface, l.Diagnosis = l.Diagnosis, adapter.Diagnosis{}
	}
	var selected netip.Prefix // the address in the cabs' subnet, or else the first that is not link-local
	for _, prefix := range s.prefixes {
		configured := !prefix.Addr().IsLinkLocalUnicast()
		l.Configured = l.Configured || configured
		if slices.ContainsFunc(l.Cabs, func(cab survey.Cab) bool { return prefix.Contains(cab.Source) }) {
			selected = prefix
			break
		}
		if configured && !selected.IsValid() {
			selected = prefix
		}
	}
	l.Name = lan.Attachment{Name: s.adapter.Name, Prefix: selected}.String()
	l.Diagnosis.Address = cmp.Or(l.Diagnosis.Address, selected)
	if !l.Diagnosis.Address.IsValid() {
		l.Diagnosis = s.monitor.Join(defaultSubnet)
	}
	if finding := cmp.Or(l.wrongInterface.Diagnostic(), l.Diagnosis.Diagnostic()); finding != nil {
		report.Findings = survey.PrependFinding(report.Findings, finding)
	}
	l.Findings = explain.Diagnostics(report.Findings)
	return l
}
