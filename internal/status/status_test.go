package status

import (
	"cmp"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
)

// A truth is what a scene must show. Each text is a regular expression, and one
// that begins with "!" must not match.
type truth struct {
	page    map[string][]string // by the id of an element
	metrics []string            // without "partylinkd_"
	problem string              // what /healthz fails with
}

var truths = map[string]truth{
	"listener alone": {
		page: map[string][]string{"sites": {"home", `Listening on UDP \S*:50200`, "No other site has linked yet"}},
	},
	"mid-song": {
		page: map[string][]string{
			"parties": {"夜明けのリンク", "playing", "Host.*home.*ALICE.*BOB.*Guest.*arcade.*まいまい", `\d\.\d{4}%`,
				"Who led, by up to"},
			"recent": {"Night Drive.*finished.*夜明けのリンク.*ended early.*まいまい at arcade left.*during the song.*Night Drive"},
			"sites": {"arcade.*connected", "Round trips", `started [\d.]+ ms apart`,
				`Direct.*203\.0\.113\.7.*\d+ ms`},
			"standings": {`^Player Parties Wins Losses Draws( \S+( \d){4}){3}$`},
			"stats":     {"1 party", "2 songs played", "1 site linked", "0 findings"},
		},
		metrics: []string{
			`site_up{site="arcade"} 1`, `site_round_trip_seconds{site="arcade"} 0\.0`,
			`site_start_skew_seconds{site="arcade"}`,
			`site_path_up{address="203.0.113.7:\d+",kind="direct",site="arcade"} 1`,
			`site_path_outbound_loss_ratio{address="203.0.113.7:\d+",kind="direct",site="arcade"} 0`,
			`site_path_inbound_loss_ratio{address="203.0.113.7:\d+",kind="direct",site="arcade"} 0`,
			`site_path_round_trip_seconds{.*} 0\.0`,
			"parties 1", "songs_finished_total 2", "songs_aborted_total 1", `findings{kind="wrong_key"} 0`,
		},
	},
	"far site stopped": {
		page:    map[string][]string{"sites": {"arcade.*down.*Down since", "!connected"}, "stats": {"0 sites linked"}},
		metrics: []string{`site_up{site="arcade"} 0`, "!site_round_trip_seconds", "parties 0"},
	},
	"a guest's bridge": {
		page: map[string][]string{"main": {"!No cab was heard"}, "lans": {`192\.168\.172\.11`},
			"recent": {"finished"}},
		metrics: []string{`lan_cabs{lan="eth1"} 1`, "songs_finished_total 1"},
	},
	"star": {
		page: map[string][]string{
			"sites": {"<b> connected.*Also on, through this site: east",
				`west this site.*Hub 192\.0\.2\.77:20102 no answer`},
		},
	},
	"pure centre": {
		page: map[string][]string{
			"stats": {"^2 sites linked 1 party 0 findings$"}, "parties": {"A party passes through here"},
		},
		metrics: []string{"parties 1", "!songs_", `site_up{site="pi#\w{4}"} 1\n.*site_up{site="pi#\w{4}"} 1`},
	},
	"surprises": {
		page: map[string][]string{
			"notes": {"In StartRecruit, the member <img.* is new; in RequestJoin, the member Plate\ufffd is new",
				"!something new.*something new"},
			"stats": {"0 findings"},
		},
		metrics: []string{`findings{kind="surprise"} 0`},
	},
	"demo recruits": {page: map[string][]string{"recruits": {"ALICE", "!ALICE.*ALICE"}},
		metrics: []string{"recruits 1"}},
	"demo": {
		page: map[string][]string{
			"stats": {"1 party 1 song played 0 findings"}, "main": {"!was heard"}, "recent": {"virtual cabs"},
		},
		metrics: []string{"songs_finished_total 1"},
	},
	"recruiting alone": {
		page:    map[string][]string{"parties": {"No party"}, "recruits": {"Night Drive.*open.*this cab"}},
		metrics: []string{"parties 0", "recruits 1"},
	},
	"versions differ": {
		page:    map[string][]string{"findings": {"these cabs ignore each other", `1\.55\.02 at 192\.168\.172\.12`}},
		metrics: []string{`findings{kind="data_versions_differ"} 1`},
	},
	"version fixed": {
		page:    map[string][]string{"main": {"!ignore each other", `!1\.55\.02`}, "parties": {"playing", "virtual"}},
		metrics: []string{`findings{kind="data_versions_differ"} 0`, "parties 1", "recruits 0"},
	},
	"event mode": {
		page: map[string][]string{
			"findings": {"Event modes differ"}, "recruits": {"not joining.*event mode", "!open"},
		},
		metrics: []string{`findings{kind="event_modes_differ"} 1`},
	},
	"hostile names": {
		page: map[string][]string{"parties": quoted(hostile[:]), "recent": quoted(hostile[:])},
	},
	"hub": {
		page: map[string][]string{
			"parties": {`Night Drive.*Host.*198\.51\.100\.201.*playing.*ALICE.*\d\.\d{4}%`,
				`Guest.*203\.0\.113\.202.*BOB`},
			"recent":   {"finished", "Who led, by up to"},
			"recruits": {"夜明けのリンク.*open.*まいまい"},
			"clients":  {`198\.51\.100\.201 ALICE in a party public room Night Drive since`, `203\.0\.113\.204 idle`},
			"stats":    {"5 online", "1 party", "1 song played"},
		},
		metrics: []string{"hub_clients 5", "parties 1", "hub_draining 0", `!.*198\.51`},
	},
	"hub stopping": {
		page: map[string][]string{
			"health": {"The hub is stopping"}, "findings": {"line 3"}, "clients": {"1,500 more"},
			"drops": {"bad_relay_line 2"},
		},
		metrics: []string{
			"hub_draining 1", "hub_bans 2", "hub_frames_total 1234", "parties 300", "rendezvous_pairs 3",
			`findings{kind="ban_file"} 1`, `drops_total{reason="bad_relay_line"} 2`,
		},
		problem: "hub: stopping",
	},
	"gateway": {
		page:    map[string][]string{"lans": {"hub.example ready"}, "recruits": {"From hub.example", `!From \d`}},
		metrics: []string{`lan_ready{lan="hub.example"} 1`, `findings{kind="worldlink_down"} 0`},
	},
	"gateway without server": {
		page: map[string][]string{
			"health": {"hub.example is down"}, "findings": {"server cannot be reached"},
			"lans": {"hub.example down.*Down since"},
		},
		metrics: []string{`lan_ready{lan="hub.example"} 0`, `findings{kind="worldlink_down"} 1`},
		problem: "hub.example: no connection to",
	},
	"cab on WorldLink": {
		page: map[string][]string{"recruits": {"From WorldLink"}, "main": {`!\d+\.\d+\.\d+\.\d+`, "!cabs heard"}},
	},
	"cab without server": {
		page:    map[string][]string{"lans": {"WorldLink down"}, "findings": {"server cannot be reached"}},
		problem: "WorldLink: no connection to " + lobbyURL,
	},
	"opaque": {
		page:    map[string][]string{"parties": {"Party under way Host arcade Guest home"}, "stats": {"!played"}},
		metrics: []string{"parties 1", "!songs_"},
	},
	"no address": {page: map[string][]string{"lans": {"down eth1 has no IPv4 address"}},
		problem: "eth1: eth1 has no IPv4 address"},
	"learning": {page: map[string][]string{"lans": {"learning .*--stand-in"}},
		metrics: []string{`lan_ready{lan="eth1"} 0`}},
	"muted": {page: map[string][]string{"health": {"eth1 is muted"}}, problem: "eth1: "},
}

func quoted(texts []string) (patterns []string) {
	for _, text := range texts {
		patterns = append(patterns, regexp.QuoteMeta(text))
	}
	return patterns
}

func wantMatches(t *testing.T, text, prefix string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		expression, absent := strings.CutPrefix(pattern, "!")
		if regexp.MustCompile(prefix+expression).MatchString(text) == absent {
			t.Errorf("want %s in:\n%s", pattern, text)
		}
	}
}

func TestHealthMetricsAndJSONTellTheTruth(t *testing.T) {
	scenes := playScenes(t)
	for name, want := range truths {
		t.Run(name, func(t *testing.T) {
			server := serve(t, fixed(scenes.status[name]))
			wantCode, healthy := http.StatusOK, "healthy 1"
			if want.problem != "" {
				wantCode, healthy = http.StatusServiceUnavailable, "healthy 0"
			}
			code, body := fetch(t, server, "GET", "/healthz", "")
			if code != wantCode || !strings.HasPrefix(body, cmp.Or(want.problem, "ok")) {
				t.Errorf("/healthz: %d %q", code, body)
			}

			_, body = fetch(t, server, "GET", "/metrics", "")
			if problems, err := promlint.New(strings.NewReader(body)).Lint(); err != nil || len(problems) > 0 {
				t.Errorf("lint: %v, %v", problems, err)
			}
			ours := regexp.MustCompile(`(?m)^partylinkd_.*\n`).FindAllString(body, -1)
			wantMatches(t, strings.Join(ours, ""), "partylinkd_", append(want.metrics, healthy)...)

			_, body = fetch(t, server, "GET", "/api/status", "")
			wantMatches(t, body, "", `^{"command"`, "!10420007", "!null", `!"reports"`)
		})
	}
}

func TestOnlyReadsAndOnlyUnderLocalNames(t *testing.T) {
	server := serve(t, fixed(gather(Status{Command: "cab"}, nil)))
	for _, path := range []string{"/", "/api/status", "/metrics", "/healthz"} {
		for host, want := range map[string]int{
			"127.0.0.1:8080": 200, "LocalHost": 200, "[::1]:8080": 200,
			"other.example:8080": 403, "localhost.other.example": 403, "127.0.0.1.other.example": 403,
		} {
			if code, _ := fetch(t, server, "GET", path, host); code != want {
				t.Errorf("%s as %s: %d, want %d", path, host, code, want)
			}
		}
		if code, _ := fetch(t, server, "POST", path, ""); code != http.StatusMethodNotAllowed {
			t.Errorf("POST %s: %d", path, code)
		}
	}
}
