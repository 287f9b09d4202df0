package status

import (
	"net/http"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/partylinkd/partylinkd/internal/tunnel"
	"github.com/partylinkd/partylinkd/wire/diag"
	"github.com/partylinkd/partylinkd/wire/survey"
)

func metricsHandler(current func() Status) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector(current),
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	// By default one series that appears twice would fail the whole scrape.
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})
}

// A collector makes its metrics from one status for each scrape.
type collector func() Status

// Describe sends nothing, since which metrics there are depends on the program.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(metrics chan<- prometheus.Metric) {
	s, out := c(), exporter(metrics)
	out.sample("info", "The command and its version.", 1, "command", s.Command, "version", s.Version)
	out.sample("healthy", "Whether /healthz answers 200.", oneIf(len(s.Problems) == 0))
	out.sample("recruits", "Recruits that are open or full.", float64(len(s.Recruits)))
	for reason, n := range s.Drops {
		out.sample("drops_total", "Input that was discarded, by reason.", float64(n), "reason", reason)
	}
	if s.Songs != nil {
		out.sample("songs_finished_total", "Parties that reached their result.", float64(s.Songs.Finished))
		out.sample("songs_aborted_total", "Parties that did not.", float64(s.Songs.Aborted))
	}
	out.sample("parties", "Parties under way.", float64(s.partiesUnderWay()))
	out.findings(&s)
	out.lans(s.LANs)
	out.sites(s.Sites)
	if s.Hub != nil {
		out.hub(s.Hub)
	}
}

func (s *Status) partiesUnderWay() (n int) {
	if s.Hub != nil {
		return s.Hub.PartyCount // it lists only some
	}
	if s.Link != nil {
		n = s.Link.Passing
	}
	for _, party := range s.Parties {
		if !party.Over {
			n++
		}
	}
	return n
}

// No label ever holds a player's name or other text that a stranger chooses.
type exporter chan<- prometheus.Metric

// sample takes labels as names and values in turn.
func (out exporter) sample(name, help string, value float64, labels ...string) {
	kind := prometheus.GaugeValue
	if strings.HasSuffix(name, "_total") {
		kind = prometheus.CounterValue
	}
	constant := make(prometheus.Labels)
	for pair := range slices.Chunk(labels, 2) {
		constant[pair[0]] = strings.ToValidUTF8(pair[1], "?")
	}
	out <- prometheus.MustNewConstMetric(prometheus.NewDesc("partylinkd_"+name, help, nil, constant), kind, value)
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

func (out exporter) findings(s *Status) {
	counts := make(map[diag.Kind]float64)
	if s.Hub == nil {
		counts[kindWorldLinkDown] = 0
		for _, kind := range survey.Kinds() {
			counts[kind] = 0
		}
	}
	for _, f := range s.Findings {
		counts[f.Kind] += oneIf(!f.Minor)
	}
	for kind, n := range counts {
		out.sample("findings", "Present findings that hinder this program, by kind.", n, "kind", string(kind))
	}
}

func (out exporter) lans(lans []LAN) {
	for _, l := range lans {
		neighbours := slices.DeleteFunc(slices.Clone(l.Cabs), func(c survey.Cab) bool { return c.Ours })
		out.sample("lan_ready", "Whether the program may send on a LAN.", oneIf(l.State == survey.Ready), "lan", l.Name)
		out.sample("lan_cabs", "Other cabs heard in the last ten minutes.", float64(len(neighbours)), "lan", l.Name)
	}
}

func (out exporter) sites(sites []Site) {
	for _, site := range sites {
		up, label := site.State == tunnel.Connected, []string{"site", site.Name}
		out.sample("site_up", "Whether a far site is connected.", oneIf(up), label...)
		out.sample("site_reconnects_total", "Times that its link has resumed.", float64(site.Reconnects), label...)
		out.sample("site_backlog_bytes", "Bytes that it has yet to acknowledge.", float64(site.BacklogBytes), label...)
		for _, path := range site.Paths {
			out.path(site.Name, path)
		}
		if skew := site.StartSkew; skew != nil {
			out.sample("site_start_skew_seconds", "Between the starts of a song.", skew.Abs().Seconds(), label...)
		}
		if n := len(site.RoundTrips); n > 0 && up {
			latest := site.RoundTrips[n-1]
			out.sample("site_round_trip_seconds", "Its latest round trip.", latest.Milliseconds/1000, label...)
		}
	}
}

func (out exporter) path(site string, path tunnel.Path) {
	labels := []string{"site", site, "kind", string(path.Kind), "address", path.Address}
	out.sample("site_path_up", "Whether a path to a site answers.", oneIf(path.Answering), labels...)
	if path.Answering {
		out.sample("site_path_round_trip_seconds", "Its latest round trip.", path.Milliseconds/1000, labels...)
		out.sample("site_path_outbound_loss_ratio", "The lost fraction of its last 256 packets to the site.",
			path.OutboundLoss, labels...)
		out.sample("site_path_inbound_loss_ratio", "The lost fraction of its last 256 packets from the site.",
			path.InboundLoss, labels...)
		out.sample("site_path_copies", "How many copies followed its latest message.", float64(path.Copies), labels...)
	}
}

func (out exporter) hub(h *HubStatus) {
	out.sample("hub_draining", "Whether the hub is stopping.", oneIf(h.Draining))
	out.sample("hub_bans", "Addresses and networks in the ban file.", float64(h.Bans))
	out.sample("hub_clients", "Games connected to the relay.", float64(h.Clients))
	out.sample("hub_streams", "Party sessions through the relay.", float64(h.Streams))
	out.sample("hub_unlisted_lobbies", "Unlisted lobbies that have rooms.", float64(h.UnlistedLobbies))
	out.sample("hub_unlisted_rooms", "Rooms in unlisted lobbies.", float64(h.UnlistedRooms))
	out.sample("hub_frames_total", "Frames relayed.", float64(h.Frames))
	out.sample("hub_requests_total", "Requests to the lobby.", float64(h.Requests))
	if r := h.Rendezvous; r != nil {
		out.sample("rendezvous_sites", "Sites at the rendezvous.", float64(r.Sites))
		out.sample("rendezvous_websockets", "WebSockets from those sites.", float64(r.WebSockets))
		out.sample("rendezvous_pairs", "Pairs of sites that have met.", float64(r.Pairs))
		out.sample("rendezvous_waiting", "Sites without a partner.", float64(r.Waiting))
		out.sample("rendezvous_packets_total", "Packets relayed between sites.", float64(r.RelayedPackets))
		out.sample("rendezvous_bytes_total", "Bytes relayed between sites.", float64(r.RelayedBytes))
	}
}
