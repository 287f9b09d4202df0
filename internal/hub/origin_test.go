package hub

import (
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/internal/wlproto"
)

func TestLoopbackIsTrustedOnlyWhenConfigured(t *testing.T) {
	for expectedAddr, trusted := range map[string][]netip.Prefix{
		"127.0.0.1": nil, "198.51.100.7": {netip.MustParsePrefix("127.0.0.1/32")},
	} {
		h := startOnLoopback(t, Config{Proxies: trusted, Rendezvous: fakeRendezvous{}})
		dial := func(listener net.Listener) net.Conn {
			conn := test.Must(net.Dial("tcp", listener.Addr().String()))
			t.Cleanup(func() { conn.Close() })
			return conn
		}
		response := test.Must(exchange(dial(h.config.Lobby), "GET", "/rendezvous", "", "X-Forwarded-For: 198.51.100.7"))
		if response.text != expectedAddr+":0/rendezvous" {
			t.Errorf("trusting %v: the rendezvous got %q, expected %s", trusted, response.text, expectedAddr)
		}
		response = test.Must(exchange(dial(h.config.Lobby), "GET", "/info", "", "X-Forwarded-Host: front.example"))
		if strings.Contains(response.text, "front.example") != (trusted != nil) {
			t.Errorf("trusting %v: /info is %s", trusted, response.text)
		}
		g := newGame(t, dial(h.config.Relay), "W9123456789")
		g.say("PROXY TCP4 198.51.100.7 127.0.0.1 40000 20101")
		if trusted == nil {
			g.want("1,7,,,,,,,,,,,,,,,%s", wlproto.FormatReason(wlproto.ErrBadProxyLine))
			continue
		}
		g.register()
		if s := h.Snapshot(); s.Connections[0].Address.String() != expectedAddr || len(s.Diagnostics) > 0 {
			t.Errorf("connections %v, diagnostics %v; expected %s and none", s.Connections, s.Diagnostics, expectedAddr)
		}
	}
}

func TestUntrustedLocalProxyRaisesDiagnostic(t *testing.T) {
	const proxyLine = "PROXY TCP4 10.0.0.3 10.0.0.4 1 2\r\n"
	for name, send := range map[string]func(w *world, from string){
		"X-Forwarded-For":  func(w *world, from string) { w.ask(from, "GET", "/online", "", "X-Forwarded-For: ::2") },
		"X-Forwarded-Host": func(w *world, from string) { w.ask(from, "GET", "/online", "", "X-Forwarded-Host: a") },
		"PROXY line":       func(w *world, from string) { io.WriteString(w.connect(from, "").conn, proxyLine) },
		"two PROXY lines": func(w *world, from string) {
			io.WriteString(w.connect(from, "").conn, proxyLine+proxyLine)
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, Config{}, func(w *world) {
				send(w, proxyIP)
				send(w, "198.51.100.80") // a player's web proxy
				w.expectDiagnostics()

				for i := range 4 * maxUntrustedProxies {
					send(w, fmt.Sprint("10.0.0.", 1+i/2))
					w.expectDiagnostics(UntrustedProxy)
				}
				addresses := w.expectDiagnostics(UntrustedProxy)[0].Fields["addresses"]
				if fmt.Sprint(addresses) != "[10.0.0.1 10.0.0.2 10.0.0.3 10.0.0.4]" {
					w.Errorf("addresses are %v", addresses)
				}
				if lineCount := w.log.Count(`"finding":"untrusted_proxy"`); lineCount != maxUntrustedProxies {
					w.Errorf("logged %d times, expected %d", lineCount, maxUntrustedProxies)
				}
				time.Sleep(diagnosticTTL + checkInterval)
				w.expectDiagnostics()
			})
		})
	}
}

func TestLoopbackClientsRaiseSharedAddressDiagnostic(t *testing.T) {
	h := startOnLoopback(t, Config{})
	for n := range sharingClients {
		loopbackGame(t, h, n)
	}
	h.check()
	actual := h.Snapshot().Diagnostics
	if len(actual) != 1 || actual[0].Kind != SharedAddress || fmt.Sprint(actual[0].Fields["address"]) != "127.0.0.1" {
		t.Errorf("diagnostics are %v, expected %v at 127.0.0.1", actual, SharedAddress)
	}
}
