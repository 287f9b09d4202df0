package hub

import (
	"bytes"
	"compress/gzip"
	"mime"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/partylinkd/partylinkd/internal/status/web"
)

// A list is one state of a lobby's rows, which every poll gets until they change.
type list struct {
	plain   []byte
	gzipped func() []byte // compresses at its first call, outside the hub's lock
}

// emptyList is a lone newline, since two of the mods take an empty body for no
// news and keep their last rooms.
var emptyList = &list{plain: []byte("\n")}

// listOf returns a lobby's list, which the caller must not change.
func (h *Hub) listOf(lobbyName string) *list {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.recordLobbyUse()
	rooms := h.roomsOf(lobbyName)
	if len(rooms) == 0 {
		return emptyList
	}
	l := rooms[0].lobby
	if l.list == nil {
		rows := make([][]byte, len(rooms))
		for i, r := range rooms {
			rows[i] = r.recruit.Row()
		}
		plain := bytes.Join(rows, []byte("\n"))
		l.list = &list{plain, sync.OnceValue(func() []byte { return compress(plain) })}
	}
	return l.list
}

// compressors are kept because each is a megabyte.
var compressors = sync.Pool{New: func() any {
	w, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // the level is valid
	return w
}}

func compress(plain []byte) []byte {
	w := compressors.Get().(*gzip.Writer)
	defer compressors.Put(w)
	var out bytes.Buffer
	w.Reset(&out)
	w.Write(plain)
	w.Close()
	return out.Bytes()
}

func (h *Hub) serveList(w http.ResponseWriter, r request) {
	list := h.listOf(r.lobby)
	body := list.plain
	if list.gzipped != nil && acceptsGzip(r.Header) {
		body = list.gzipped()
		w.Header().Set("Content-Encoding", "gzip")
	}
	web.SetType(w, "text/plain; charset=utf-8")
	w.Header().Set("Vary", "Accept-Encoding")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	connOf(r).writeResponse(w, body)
}

func acceptsGzip(header http.Header) bool {
	for offer := range strings.SplitSeq(header.Get("Accept-Encoding"), ",") {
		if coding, parameters, _ := mime.ParseMediaType(offer); coding == "gzip" {
			weight, err := strconv.ParseFloat(parameters["q"], 64)
			return err != nil || weight > 0
		}
	}
	return false
}
