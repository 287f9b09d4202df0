package forward

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/wire/diag"
)

// A home is a router and the way to it. It notes requests and log lines.
type home struct {
	sync.Mutex
	start   time.Time
	local   string // empty while the cable is out
	outside string // empty while the router is off
	lease   time.Duration
	events  []string
}

func (h *home) note(format string, args ...any) {
	h.events = append(h.events, fmt.Sprintf("%v ", time.Since(h.start))+fmt.Sprintf(format, args...))
}

func (h *home) request(_ context.Context, port uint16, _ netip.AddrPort) (grant, error) {
	h.Lock()
	defer h.Unlock()
	if h.outside == "" {
		return grant{}, errors.New("no answer")
	}
	h.note("request %d", port)
	return grant{netip.MustParseAddrPort(h.outside), h.lease}, nil
}

func (h *home) release(_ context.Context, port uint16) error {
	h.Lock()
	defer h.Unlock()
	h.note("release %d", port)
	return nil
}

// Run records a log line by its level and, for a diagnostic, its kind and subject.
func (h *home) Run(event *zerolog.Event, level zerolog.Level, _ string) {
	h.Lock()
	defer h.Unlock()
	line := level.String()
	if d := diag.FromEvent(event); d != nil {
		line += " " + string(d.Kind) + " " + d.Subject
	}
	h.note("%s", strings.TrimSpace(line))
}

func (h *home) findRoute() (route, error) {
	h.Lock()
	defer h.Unlock()
	if h.local == "" {
		return route{}, errors.New("no gateway")
	}
	return route{netip.MustParseAddrPort(h.local), netip.MustParseAddr("192.168.1.1")}, nil
}

func TestForwardOverTime(t *testing.T) {
	const granted = "0s request 50200, 0s info forward_granted 203.0.113.7:50201, "
	for name, tt := range map[string]struct {
		after20s, after70s func(*home)
		want               string
	}{
		"is renewed in silence, on the port that was granted": {
			want: granted + "1m0s request 50201, 1m40s release 50201, 1m40s info",
		},
		"is renewed at half of a short lease": {
			after20s: func(h *home) { h.lease = 50 * time.Second },
			want:     granted + "1m0s request 50201, 1m25s request 50201, 1m40s release 50201, 1m40s info",
		},
		"comes back after the router, at its new address": {
			after20s: func(h *home) { h.outside = "" },
			after70s: func(h *home) { h.outside = "203.0.113.8:50201" },
			want: granted + "1m0s warn forward_not_granted 192.168.1.20:50200, 1m15s request 50201, " +
				"1m15s info forward_granted 203.0.113.8:50201, " +
				"1m40s release 50201, 1m40s info",
		},
		"warns once, and releases a forward that it could not renew": {
			after20s: func(h *home) { h.outside = "" },
			want:     granted + "1m0s warn forward_not_granted 192.168.1.20:50200, 1m40s release 50201, 1m40s info",
		},
		"does not blame the router for a cable that is out": {
			after20s: func(h *home) { h.local = "" },
			after70s: func(h *home) { h.local = "192.168.1.20:50200" },
			want: granted + "1m0s warn forward_no_route, 1m15s request 50201, " +
				"1m15s info forward_granted 203.0.113.7:50201, " +
				"1m40s release 50201, 1m40s info",
		},
		"is not needed on a server": {
			after20s: func(h *home) { h.local, h.outside = "198.51.100.9:50200", "" },
			want:     granted + "1m0s release 50201, 1m0s info, 1m0s info forward_not_needed 198.51.100.9:50200",
		},
		"follows this machine to a new address": {
			after20s: func(h *home) { h.local = "192.168.1.21:50200" },
			want: granted + "1m0s release 50201, 1m0s info, 1m0s request 50201, " +
				"1m0s info forward_granted 203.0.113.7:50201, " +
				"1m40s release 50201, 1m40s info",
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				h := &home{start: time.Now(), local: "192.168.1.20:50200", outside: "203.0.113.7:50201", lease: lease}
				log := zerolog.New(nil).Hook(h)
				f := &Forwarder{
					log: log, diagnostics: diag.NewSet(log), port: 50200, findRoute: h.findRoute,
					protocols: []protocol{
						{"absent", func(context.Context, route) (router, error) {
							return nil, errors.New("no answer")
						}},
						{"present", func(context.Context, route) (router, error) { return h, nil }},
					},
				}
				for at, change := range map[time.Duration]func(*home){20: tt.after20s, 70: tt.after70s} {
					if change != nil {
						time.AfterFunc(at*time.Second, func() { h.Lock(); change(h); h.Unlock() })
					}
				}
				ctx, cancel := context.WithTimeout(t.Context(), 100*time.Second)
				defer cancel()
				if err := f.Run(ctx); err != nil {
					t.Error(err)
				}
				if diff := cmp.Diff(strings.Split(tt.want, ", "), h.events); diff != "" {
					t.Errorf("(-want +got):\n%s", diff)
				}
			})
		})
	}
}

func TestOutcomeDependsOnOutsideAddress(t *testing.T) {
	for outside, expected := range map[string]diag.Kind{
		"203.0.113.7": Granted, "100.128.0.1": Granted, "100.64.0.7": CarrierNAT, "192.0.0.2": CarrierNAT,
		"192.168.0.2": DoubleNAT, "0.0.0.0": NoPublicAddress, "": NoPublicAddress,
	} {
		addr, _ := netip.ParseAddr(outside)
		d := classifyOutcome(netip.MustParseAddrPort("192.168.1.20:50200"), netip.AddrPortFrom(addr, 50201), nil)
		if d.Kind != expected || expected != NoPublicAddress && d.Subject != outside+":50201" {
			t.Errorf("%q: got %v, expected %v", outside, d, expected)
		}
	}
}

func TestNewRefusesWhatNoRouterReaches(t *testing.T) {
	for listen, ok := range map[string]bool{
		"0.0.0.0:50200": true, "[::]:50200": true, "192.168.1.20:50200": true, "[::ffff:192.168.1.20]:50200": true,
		"127.0.0.1:50200": false, "[2001:db8::1]:50200": false,
	} {
		if _, err := New(netip.MustParseAddrPort(listen), zerolog.Nop()); (err == nil) != ok {
			t.Errorf("%s: %v", listen, err)
		}
	}
}
