package status

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/partylinkd/partylinkd/internal/activity"
	"github.com/partylinkd/partylinkd/internal/bridge"
	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/internal/tunnel"
	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/wire/lan/memlan"
)

// An eventServer serves the events of feed in memory.
type eventServer struct {
	t      *testing.T
	feed   *activity.Feed
	client *http.Client
	stop   func()
}

func newEventServer(t *testing.T) *eventServer {
	fixture := &world{t: t, internet: memlan.New(9)}
	listener := test.Must(fixture.internet.MustAdd("10.0.0.1/0").Listen(8080))
	transport := &http.Transport{DialContext: fixture.dialer("10.0.0.2"), DisableKeepAlives: true}
	s := &eventServer{t: t, feed: activity.NewFeed(), client: &http.Client{Transport: transport}}
	s.stop = test.Run(t, func(ctx context.Context) error {
		return Serve(ctx, listener, Config{Command: "cab", Events: EventSource{s.feed, titles}})
	})
	return s
}

func (s *eventServer) connect() *http.Response {
	response := test.Must(s.client.Get("http://10.0.0.1:8080/api/events"))
	s.t.Cleanup(func() { response.Body.Close() })
	return response
}

// collectEvents reads a stream in the background. Its result stops the server, and returns the events.
func (s *eventServer) collectEvents() func() []Event {
	body := s.connect().Body
	readBody := sync.OnceValues(func() ([]byte, error) { return io.ReadAll(body) })
	go readBody()
	return func() (events []Event) {
		s.stop()
		stream, err := readBody()
		if err != nil {
			s.t.Errorf("read the stream: %v", err)
		}
		wantMatches(s.t, string(stream), "", fmt.Sprint("!", userID), "!null", `!"reports"`)
		for line := range strings.Lines(string(stream)) {
			if data, isData := strings.CutPrefix(line, "data: "); isData {
				var event Event
				if err := json.Unmarshal([]byte(data), &event); err != nil {
					s.t.Fatal(err)
				}
				events = append(events, event)
			}
		}
		return events
	}
}

// assertPairs checks the number of each pair by its first kind, and that each start has one end.
func assertPairs(t *testing.T, events []Event, expected map[activity.Kind]int) {
	t.Helper()
	startOf := map[activity.Kind]activity.Kind{
		activity.RecruitEnded: activity.RecruitStarted, activity.PartyEnded: activity.PartyStarted,
		activity.SiteDown: activity.SiteUp,
	}
	open, counts := make(map[string]bool), make(map[activity.Kind]int)
	for _, event := range events {
		start, isEnd := startOf[event.Kind]
		if !isEnd {
			start = event.Kind
			counts[start]++
		}
		key := string(start) + " " + event.ID
		if open[key] != isEnd {
			t.Errorf("%s %s is out of order", event.Kind, event.ID)
		}
		open[key] = !isEnd
	}
	for key, isOpen := range open {
		if isOpen {
			t.Errorf("%s has no end", key)
		}
	}
	if diff := cmp.Diff(expected, counts); diff != "" {
		t.Errorf("starts (-expected +actual):\n%s", diff)
	}
}

func TestEventsPairEachShortRecruitAndParty(t *testing.T) {
	const songCount = 3
	for _, subject := range []string{"host", "guest", "host's bridge", "guest's bridge"} {
		t.Run(subject, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w, server := newWorld(t), newEventServer(t)
				finish := server.collectEvents()
				feeds := map[string]*activity.Feed{subject: server.feed}
				hostLAN, guestLAN := memlan.New(2), memlan.New(3)
				hostBridge := w.bridge(hostLAN, bridge.Config{
					Endpoint: w.endpoint("198.51.100.4", tunnel.Config{Name: "home", Listen: ":50200"}),
					Activity: feeds["host's bridge"],
				})
				guestBridge := w.bridge(guestLAN, bridge.Config{
					Endpoint: w.endpoint("203.0.113.7", tunnel.Config{Name: "arcade", Peers: []string{"198.51.100.4"}}),
					Activity: feeds["guest's bridge"],
				})
				startCab := func(site *memlan.LAN, role cab.Role, feed *activity.Feed) {
					config := cab.Config{
						Role: role, Music: 834, Songs: songCount, SongLength: time.Second, Framing: framing,
						Versions: versions, JoinAfter: -1, Players: []cab.Player{master("ALICE", 1)},
						OnParty: func(record.Party) {},
					}
					PublishCabActivity(&config, feed)
					virtualCab, node := test.Must(cab.New(config)), site.MustAdd("192.168.172.11/24")
					test.Run(t, func(ctx context.Context) error { return virtualCab.Run(ctx, node) })
				}
				startCab(guestLAN, cab.Join, feeds["guest"])
				time.Sleep(10 * time.Second)
				startCab(hostLAN, cab.Host, feeds["host"])
				time.Sleep(2 * time.Minute)
				guestBridge.stop()
				hostBridge.stop()

				events := finish()
				expected := map[activity.Kind]int{activity.RecruitStarted: songCount, activity.PartyStarted: songCount}
				if strings.HasSuffix(subject, "bridge") {
					expected[activity.SiteUp] = 1
				}
				assertPairs(t, events, expected)
				for _, event := range events {
					if r := event.Recruit; r != nil && (r.Title != titles[834] || len(r.Players) != 1) {
						t.Errorf("%s has %+v", event.Kind, r)
					}
					if p := event.Party; p != nil && (len(p.Members) != 2 || p.Title != titles[834] ||
						(p.Outcome == record.Finished) != (event.Kind == activity.PartyEnded)) {
						t.Errorf("%s has %+v", event.Kind, p)
					}
				}
			})
		})
	}
}

func TestOpaqueBridgePublishesRecruits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, server, site := newWorld(t), newEventServer(t), memlan.New(2)
		finish := server.collectEvents()
		test.Run(t, test.Must(bridge.New(bridge.Config{
			LANs:   []bridge.LAN{bridge.FixedLAN("eth1", site.MustAdd("192.168.172.50/24"))},
			Opaque: true, Activity: server.feed,
		})).Run)
		for _, addr := range []string{"192.168.172.11/24", "192.168.172.12/24"} {
			host := w.cab(site.MustAdd(addr), cab.Config{Role: cab.Host, Music: 834})
			time.Sleep(30 * time.Second)
			host.stop()
			time.Sleep(30 * time.Second)
		}
		assertPairs(t, finish(), map[activity.Kind]int{activity.RecruitStarted: 2})
	})
}

func TestLosingGuestPublishesNoParty(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, server, site := newWorld(t), newEventServer(t), memlan.New(2)
		finish := server.collectEvents()
		slowNode, rejectedCount := site.MustAdd("192.168.172.13/24"), 0
		slowNode.SetFaults(memlan.Faults{Delay: 50 * time.Millisecond})
		config := cab.Config{
			Role: cab.Join, Framing: framing, Versions: versions, JoinAfter: -1,
			OnParty: func(record.Party) { rejectedCount++ },
		}
		PublishCabActivity(&config, server.feed)
		loser := test.Must(cab.New(config))
		stopLoser := test.Run(t, func(ctx context.Context) error { return loser.Run(ctx, slowNode) })
		w.cab(site.MustAdd("192.168.172.12/24"), cab.Config{Role: cab.Join})
		time.Sleep(10 * time.Second)
		w.cab(site.MustAdd("192.168.172.11/24"), cab.Config{Role: cab.Host, Music: 834, Songs: 1})
		time.Sleep(20 * time.Second)
		stopLoser()
		if rejectedCount == 0 {
			t.Error("the slower guest attempted no join")
		}
		assertPairs(t, finish(), map[activity.Kind]int{activity.RecruitStarted: 1})
	})
}

func TestSiteEventsAlternateAcrossOutageAndRestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, server, stateDir := newWorld(t), newEventServer(t), t.TempDir()
		finish := server.collectEvents()
		w.bridge(memlan.New(2), bridge.Config{
			Endpoint: w.endpoint("198.51.100.4", tunnel.Config{Listen: ":50200"}), Activity: server.feed,
		})
		config := tunnel.Config{Name: "arcade", Peers: []string{"198.51.100.4"}, StateDir: stateDir}
		remote, router := w.startRemoteBridge(memlan.New(3), "203.0.113.7", config)
		time.Sleep(5 * time.Second)
		router.SetFaults(memlan.Faults{Loss: 1})
		time.Sleep(10 * time.Second)
		router.SetFaults(memlan.Faults{})
		time.Sleep(10 * time.Second)
		router.SetFaults(memlan.Faults{Loss: 1})
		remote.stop()
		remote, _ = w.startRemoteBridge(memlan.New(3), "203.0.113.8", config)
		time.Sleep(time.Minute)
		remote.stop()
		time.Sleep(time.Second)

		var states []string
		for _, event := range finish() {
			states = append(states, fmt.Sprint(event.Kind, " ", event.Site.Name, " ", event.Site.State))
		}
		const up, down = "site_up arcade connected", "site_down arcade down"
		if diff := cmp.Diff([]string{up, "site_down arcade interrupted", up, down, up, down}, states); diff != "" {
			t.Errorf("events (-expected +actual):\n%s", diff)
		}
	})
}

func publishRecruits(feed *activity.Feed, count int) {
	for key := range count {
		feed.PublishRecruit(activity.RecruitStarted, key, func() activity.Recruit {
			return activity.Recruit{Players: []string{"a\n\ndata: b", strings.Repeat("W", 500)}}
		})
	}
}

func TestStalledReaderDelaysNeitherPublisherNorOtherReaderNorShutdown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newEventServer(t)
		server.connect() // never read
		finish, began := server.collectEvents(), time.Now()
		const batchCount, batchSize = 10, 1000
		for range batchCount {
			publishRecruits(server.feed, batchSize)
			synctest.Wait()
		}
		if eventCount := len(finish()); eventCount != batchCount*batchSize {
			t.Errorf("the other reader received %d events", eventCount)
		}
		if elapsed := time.Since(began); elapsed != shutdownTimeout {
			t.Errorf("publishing and shutdown took %v, expected %v", elapsed, shutdownTimeout)
		}
	})
}

func TestSlowReaderReceivesCountOfLostEvents(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newEventServer(t)
		lines := bufio.NewScanner(server.connect().Body)
		const publishedCount = 3 * activity.QueueSize
		publishRecruits(server.feed, publishedCount)
		receivedCount, lostCount := 0, 0
		for receivedCount+lostCount < publishedCount && lines.Scan() {
			var event Event
			if data, isData := strings.CutPrefix(lines.Text(), "data: "); isData {
				json.Unmarshal([]byte(data), &event)
				lostCount += event.LostCount
			}
			if event.Recruit != nil {
				receivedCount++
			}
		}
		if lostCount == 0 || receivedCount+lostCount != publishedCount {
			t.Errorf("received %d and lost %d of %d", receivedCount, lostCount, publishedCount)
		}
	})
}

func TestEventStreamLimitsReadersAndFreesTheirSlots(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newEventServer(t)
		var last *http.Response
		for range activity.MaxSubscribers {
			last = server.connect()
		}
		time.Sleep(time.Minute) // past the server's request timeouts
		if status := server.connect().StatusCode; status != http.StatusServiceUnavailable {
			t.Errorf("status past the limit is %d", status)
		}
		last.Body.Close()
		synctest.Wait()
		if status := server.connect().StatusCode; status != http.StatusOK {
			t.Errorf("status after a reader closed is %d", status)
		}

		for range 3 { // fills the sockets of all readers
			publishRecruits(server.feed, 1000)
			synctest.Wait()
		}
		time.Sleep(eventWriteTimeout + time.Second)
		server.feed.PublishSite(activity.SiteUp, 1, func() activity.Site {
			t.Error("an event is built after all readers have timed out")
			return activity.Site{}
		})
	})
}
