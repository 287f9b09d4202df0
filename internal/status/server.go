package status

import (
	"context"
	_ "embed"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"strings"
	"time"

	"golang.org/x/net/netutil"

	"github.com/partylinkd/partylinkd/internal/status/web"
	"github.com/partylinkd/partylinkd/wire/lan"
)

// maxConnections leaves descriptors for the program's real work.
const maxConnections = 128

// shutdownTimeout limits the wait for the last events to be written.
const shutdownTimeout = 500 * time.Millisecond

var (
	//go:embed page.html
	pageBody string
	//go:embed page.css
	pageStyle string
	//go:embed common.js
	commonScript string
	//go:embed parties.js
	partiesScript string
	//go:embed networks.js
	networksScript string
	//go:embed standings.js
	standingsScript string
	//go:embed hub.css
	hubStyle string
	//go:embed hub.js
	hubScript string
	//go:embed recruits.js
	recruitsScript string
	//go:embed recruits.css
	recruitsStyle string
	//go:embed page.js
	pageScript string
)

// Config describes the program that is shown.
type Config struct {
	Command, Version string
	Sources          []Source
	// Events configures /api/events.
	Events  EventSource
	Control Control
}

// Serve answers on listener until ctx ends, and then returns nil.
func Serve(ctx context.Context, listener net.Listener, config Config) error {
	program := Status{Command: config.Command, Version: config.Version, Started: time.Now()}
	program.Control = !config.Control.Token.IsZero()
	handler := newHandler(config.Command, func() Status { return gather(program, config.Sources) },
		config.Events.newHandler(ctx.Done()), config.Control)
	listener = netutil.LimitListener(listener, maxConnections)
	return web.ServeWithGrace(ctx, web.NewServer(handler), listener, shutdownTimeout)
}

func newHandler(command string, current func() Status, events http.Handler, control Control) http.Handler {
	title := strings.ToUpper(command[:1]) + command[1:] + " status"
	mux := http.NewServeMux()
	script := commonScript + partiesScript + networksScript + standingsScript + hubScript + recruitsScript + pageScript
	style := pageStyle + hubStyle + recruitsStyle
	mux.Handle("GET /{$}", web.Page{Title: title, Body: pageBody, Style: style, Script: script}.Handler())
	mux.Handle("POST /api/recruits/select", control.newSelectionHandler(current))
	mux.Handle("GET /api/events", events)
	mux.Handle("GET /metrics", metricsHandler(current))
	mux.HandleFunc("GET /api/status", func(w http.ResponseWriter, _ *http.Request) { web.WriteJSON(w, current()) })
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		if problems := current().Problems; len(problems) > 0 {
			http.Error(w, strings.Join(problems, "\n"), http.StatusServiceUnavailable)
			return
		}
		web.SetType(w, "text/plain; charset=utf-8")
		io.WriteString(w, "ok\n")
	})
	return rejectRebinding(mux, !control.Token.IsZero())
}

// rejectRebinding keeps a web site from reading the page through the operator's browser,
// by resolving its own name to the page's address. The browser sends that name as Host.
// The check applies on loopback, and with hasControl also on a private address.
func rejectRebinding(next http.Handler, hasControl bool) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		localAddr, _ := r.Context().Value(http.LocalAddrContextKey).(net.Addr)
		local, host := lan.AddrPort(localAddr), (&url.URL{Host: r.Host}).Hostname()
		switch {
		case isLocalName(host):
		case local.Addr().IsLoopback():
			http.Error(w, fmt.Sprintf("On loopback this page answers only to localhost or an address: "+
				"open http://%v/. Behind a proxy, have it send Host: localhost.", local), http.StatusForbidden)
			return
		case hasControl && local.Addr().IsPrivate() && !privateNamePattern.MatchString(host):
			http.Error(w, fmt.Sprintf("This page answers only to an address or a local name: "+
				"open http://%v/. Behind a proxy, have it send Host: localhost.", local), http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// privateNamePattern matches the host names that nobody can register in the public DNS.
var privateNamePattern = regexp.MustCompile(`(?i)^([^.]+|.+\.(local|lan|internal|home\.arpa))\.?$`)

func isLocalName(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil || host == "" || strings.EqualFold(host, "localhost")
}
