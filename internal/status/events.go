package status

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/partylinkd/partylinkd/internal/activity"
	"github.com/partylinkd/partylinkd/internal/status/web"
	"github.com/partylinkd/partylinkd/internal/tunnel"
	"github.com/partylinkd/partylinkd/partylink/music"
	"github.com/partylinkd/partylinkd/wire/diag"
)

const (
	// keepAliveInterval is shorter than the idle timeout of common proxies.
	keepAliveInterval = 15 * time.Second
	// eventWriteTimeout disconnects a reader whose socket accepts no more data.
	eventWriteTimeout = 10 * time.Second

	// eventsLost follows a gap in one reader's events.
	eventsLost activity.Kind = "lost"
)

// An EventSource is what /api/events streams. Without a Feed, that path is not found.
type EventSource struct {
	Feed   *activity.Feed
	Titles music.Catalog
}

// An Event is the data of one server-sent event. Its subject has the same form as in a [Status].
type Event struct {
	Kind    activity.Kind `json:"event"`
	Time    time.Time     `json:"time"`
	ID      string        `json:"id,omitempty"`
	Recruit *Recruit      `json:"recruit,omitempty"`
	Party   *EventParty   `json:"party,omitempty"`
	Site    *EventSite    `json:"site,omitempty"`
	// LostCount is the size of the gap before a "lost" event.
	LostCount int `json:"count,omitempty"`
}

// An EventParty is the party of an [Event].
type EventParty struct {
	Party
	Unlisted bool `json:"unlisted,omitempty"`
}

// An EventSite is the site of an [Event]. Problem words its End.
type EventSite struct {
	Name    string           `json:"name"`
	State   tunnel.State     `json:"state"`
	End     *diag.Diagnostic `json:"end,omitempty"`
	Problem string           `json:"problem,omitempty"`
}

// newHandler returns the handler of /api/events. Its streams end when stopping is closed.
func (source EventSource) newHandler(stopping <-chan struct{}) http.Handler {
	if source.Feed == nil {
		return http.NotFoundHandler()
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		subscription, err := source.Feed.Subscribe()
		if err != nil {
			w.Header().Set("Retry-After", "10")
			message := fmt.Sprintf("%v: /api/events has %d readers", err, activity.MaxSubscribers)
			http.Error(w, message, http.StatusServiceUnavailable)
			return
		}
		defer subscription.Close()
		web.SetType(w, "text/event-stream; charset=utf-8")
		w.Header().Set("X-Accel-Buffering", "no") // nginx would otherwise hold events back
		if r.Method != http.MethodHead {
			source.streamEvents(w, r, subscription, stopping)
		}
	})
}

// streamEvents writes the events of subscription until a write fails, the reader
// disconnects, or stopping is closed and the queue is empty.
func (source EventSource) streamEvents(w http.ResponseWriter, r *http.Request, subscription *activity.Subscription,
	stopping <-chan struct{}) {
	if err := http.NewResponseController(w).SetReadDeadline(time.Time{}); err != nil {
		return
	}
	err := writeMessage(w, ": connected\n\n")
	keepAlive := time.Tick(keepAliveInterval)
	for err == nil {
		select {
		case <-subscription.Ready():
			err = source.writeQueued(w, subscription)
		case <-keepAlive:
			err = writeMessage(w, ": keep-alive\n\n")
		case <-stopping:
			source.writeQueued(w, subscription)
			writeMessage(w, ": stopping\n\n") // renews the deadline for the end of the response
			return
		case <-r.Context().Done():
			return
		}
	}
}

func (source EventSource) writeQueued(w http.ResponseWriter, subscription *activity.Subscription) error {
	events, lostCount := subscription.Take()
	for _, event := range events {
		if err := writeEvent(w, source.describeEvent(event)); err != nil {
			return err
		}
	}
	if lostCount == 0 {
		return nil
	}
	return writeEvent(w, Event{Kind: eventsLost, Time: time.Now(), LostCount: lostCount})
}

func writeEvent(w http.ResponseWriter, event Event) error {
	data, err := json.Marshal(event) // one line, since it escapes line breaks
	if err != nil {
		return err
	}
	return writeMessage(w, fmt.Sprintf("event: %s\ndata: %s\n\n", event.Kind, data))
}

// writeMessage sends message at once, within eventWriteTimeout.
func writeMessage(w http.ResponseWriter, message string) error {
	controller := http.NewResponseController(w)
	if err := controller.SetWriteDeadline(time.Now().Add(eventWriteTimeout)); err != nil {
		return err
	}
	if _, err := io.WriteString(w, message); err != nil {
		return err
	}
	return controller.Flush()
}

func (source EventSource) describeEvent(event *activity.Event) Event {
	described := Event{Kind: event.Kind, Time: event.Time, ID: event.ID}
	switch {
	case event.Recruit != nil:
		r := event.Recruit
		described.Recruit = &Recruit{
			From: cmp.Or(formatOrigin(r.Host, r.From), fromPublicLobby), Music: r.Music,
			Title: source.Titles.Title(r.Music), Players: append([]string{}, r.Players...), Full: r.Full,
		}
	case event.Party != nil:
		described.Party = &EventParty{Party: partyOf(event.Party.Party), Unlisted: event.Party.Unlisted}
		described.Party.Title = source.Titles.Title(event.Party.Music)
	case event.Kind == activity.SiteUp:
		described.Site = &EventSite{Name: event.Site.Name, State: tunnel.Connected}
	case event.Site.End == nil:
		described.Site = &EventSite{Name: event.Site.Name, State: tunnel.Interrupted}
	default:
		described.Site = &EventSite{Name: event.Site.Name, State: tunnel.Down, End: event.Site.End}
		described.Site.Problem = describeDiagnostic(event.Site.End)
	}
	return described
}
