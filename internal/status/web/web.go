// Package web has what the program's pages share: one frame, stylesheet and
// script, the headers that lock them down, and an HTTP server with limits.
//
// A page is one response with nothing to fetch but its JSON, so it works under
// any path and with no internet. Its script has the functions of web.js, which
// put text from the network into the page only as text.
package web

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"
)

var (
	//go:embed frame.html
	frame string
	//go:embed web.css
	sharedStyle string
	//go:embed web.js
	sharedScript string
)

// A Page is the parts that differ between pages. All are the program's own
// text, never the network's.
type Page struct {
	Title string
	// Body is the HTML inside <main>. Style attributes are not allowed.
	Body string
	// Style and Script follow the shared ones.
	Style, Script string
}

// Handler serves the page.
func (p Page) Handler() http.Handler {
	// A browser hashes the text after it has turned CRLF into LF.
	unix := strings.NewReplacer("\r\n", "\n").Replace
	style, script := unix(sharedStyle+p.Style), unix(sharedScript+p.Script)
	text := strings.NewReplacer(
		"{title}", html.EscapeString(p.Title), "{style}", style, "{body}", p.Body, "{script}", script,
	).Replace(frame)
	policy := fmt.Sprintf("default-src 'none'; style-src %s; script-src %s; connect-src 'self'; img-src data:; "+
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
		hashSource(style), hashSource(script))
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		SetType(w, "text/html; charset=utf-8")
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("Referrer-Policy", "no-referrer")
		io.WriteString(w, text)
	})
}

func hashSource(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// SetType sets the type of an answer that browsers must neither guess nor keep.
func SetType(w http.ResponseWriter, contentType string) {
	header := w.Header()
	header.Set("Content-Type", contentType)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")
}

// WriteJSON answers with v.
func WriteJSON(w http.ResponseWriter, v any) {
	body, err := json.Marshal(v)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	SetType(w, "application/json; charset=utf-8")
	w.Write(body)
}

const (
	requestTimeout = 10 * time.Second // for reading a request, and again for writing its response
	idleTimeout    = 30 * time.Second
	maxHeaderBytes = 16 << 10
)

// NewServer returns a server that a slow or wordy client cannot tie up.
func NewServer(handler http.Handler) *http.Server {
	return &http.Server{
		Handler:        handler,
		ReadTimeout:    requestTimeout,
		WriteTimeout:   requestTimeout,
		IdleTimeout:    idleTimeout,
		MaxHeaderBytes: maxHeaderBytes,
		ErrorLog:       log.New(io.Discard, "", 0),
	}
}

// Serve runs server on listener until ctx ends. It returns nil once the
// goroutines of all connections are done.
func Serve(ctx context.Context, server *http.Server, listener net.Listener) error {
	return ServeWithGrace(ctx, server, listener, 0)
}

// ServeWithGrace is [Serve], but the responses in progress when ctx ends have gracePeriod to finish.
func ServeWithGrace(ctx context.Context, server *http.Server, listener net.Listener, gracePeriod time.Duration) error {
	var conns sync.WaitGroup
	defer conns.Wait()
	track := server.ConnState
	server.ConnState = func(conn net.Conn, state http.ConnState) {
		if state == http.StateClosed || state == http.StateHijacked {
			defer conns.Done()
		}
		if track != nil {
			track(conn, state)
		}
	}
	defer context.AfterFunc(ctx, func() { listener.Close() })()
	defer server.Close()
	if err := server.Serve(countingListener{listener, &conns}); ctx.Err() == nil {
		return err
	}
	graceCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), gracePeriod)
	defer cancel()
	server.Shutdown(graceCtx) // after a timeout, Close ends the remaining connections
	return nil
}

// A countingListener adds each accepted connection to conns. A [http.Server] does not
// promise to report StateNew before Serve returns.
type countingListener struct {
	net.Listener
	conns *sync.WaitGroup
}

func (l countingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err == nil {
		l.conns.Add(1)
	}
	return conn, err
}
