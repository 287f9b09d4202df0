
const chartSeconds = 120;

// roundTripChart draws from zero up, and leaves a gap for each outage.
function roundTripChart(samples, now) {
  const points = samples.map(({ at, ms }) => ({ age: secondsBetween(at, now), ms }))
    .filter(({ age }) => age <= chartSeconds);
  if (points.length === 0) return null;
  const times = points.map(({ ms }) => ms);
  const [least, most] = [Math.min(...times), Math.max(...times)];
  const span = Math.max(10, points[0].age);
  const runs = [];
  points.forEach(({ age, ms }, i) => {
    if (i === 0 || points[i - 1].age - age > 2.5) runs.push([]);
    runs.at(-1).push([100 - (100 * age) / span, 100 - (95 * ms) / (most || 1)]);
  });
  const range = `${milliseconds(least)} to ${milliseconds(most)}`;
  return [
    chart(`Round trips from ${range}`, [5, 100], runs.map((run) => curve("accent", run, 100))),
    caption(`Round trips, last ${duration(span)}`, range),
  ];
}

const pathKinds = { direct: "Direct", relay: "Through a hub", websocket: "By WebSocket" };

/** @param {{outbound_loss: number, inbound_loss: number}} path */
function formatLoss(path) {
  const [outbound, inbound] = [path.outbound_loss, path.inbound_loss].map((loss) => Math.ceil(100 * loss));
  return outbound + inbound === 0 ? "no loss" : `loss ${outbound} % out, ${inbound} % in`;
}

/** @param {{outbound_loss: number, inbound_loss: number}} path */
function renderLoss(path) {
  const isHeavy = Math.max(path.outbound_loss, path.inbound_loss) >= 0.05;
  return isHeavy ? badge(formatLoss(path), "warn") : el("span.muted", formatLoss(path));
}

function pathRow(path) {
  return keyed(`${path.kind} ${path.address}`, el("div.item.wrapping",
    el("div.tags", pathKinds[path.kind] ?? path.kind, el("span.muted", path.address)),
    path.answering
      ? el("div.tags", renderLoss(path), el("span.figure", milliseconds(path.ms)))
      : badge("no answer", "warn")));
}

const siteTones = { connected: "good", connecting: "accent", interrupted: "warn", down: "bad" };

function siteCard(site, now) {
  const up = site.state === "connected";
  const latest = up && site.round_trips.at(-1);
  const lasted = site.since && duration(secondsBetween(site.since, now));
  return keyed(site.name, el("article.card",
    el("div.row", el("h3", isolated(site.name)), badge(site.state, siteTones[site.state])),
    facts(lasted && (up ? `Linked for ${lasted}` : `Down since ${clock(site.since, now)} (${lasted})`),
      site.reconnects > 0 && `resumed ${site.reconnects}×`, versionsText(site.versions)),
    site.problem && el("p.warn", advice(site.problem)),
    el("div.wrapping",
      latest && el("div", el("b.latest", milliseconds(latest.ms)), el("span.muted", " round trip")),
      site.start_skew_ns != null &&
        el("span.muted", `last song started ${milliseconds(Math.abs(site.start_skew_ns) / 1e6)} apart`)),
    roundTripChart(site.round_trips, now),
    site.paths?.map(pathRow),
    site.others?.length > 0 &&
      el("div.item.muted", "Also on, through this site: ", listed(site.others.map(isolated)))));
}

function hubRow(hub) {
  const reached = present([hub.udp && "UDP", hub.websocket && "WebSocket"]);
  const isWaiting = hub.cause?.kind === "rendezvous_no_other_site";
  return keyed(hub.name, el("div.item",
    el("div.wrapping", el("div.tags", isWaiting ? "Waiting at the hub" : "Hub", el("span.muted", hub.name)),
      reached.length > 0 ? badge(`by ${reached.join(" and ")}`, "good") : badge("no answer", "warn")),
    hub.problem && el(hub.cause.minor ? "p.muted" : "p.warn", advice(hub.problem))));
}

function ownSiteCard(link, sites) {
  return keyed("", el("article.card",
    el("div.row", el("h3", isolated(link.name || "This bridge")), badge("this site")),
    facts(link.listen && `Listening on UDP ${link.listen}`, sites.length === 0 && "No other site has linked yet"),
    link.hubs?.map(hubRow)));
}

const framings = { plain: "plain", encrypted: "encrypted", no_key: "encrypted", other_key: "another key" };

function cabRow(cab, now) {
  const silence = !cab.ours && secondsBetween(cab.last_heard, now);
  return keyed(cab.source, el("div.item.wrapping",
    el("div.tags", el("b", cab.source), cab.ours && badge("this program", "accent"),
      cab.roles.map((role) => badge(words(role)))),
    facts(framings[cab.framing], versionsText(cab.versions),
      cab.announced && cab.announced !== cab.source && `announces ${cab.announced}`,
      cab.group && cab.group !== "ON" && `group ${cab.group}`, cab.event_mode && "event mode",
      silence > 15 && `last heard ${duration(silence)} ago`)));
}

const lanTones = { ready: "good", listening: "accent", muted: "bad", down: "bad" };

function lanCard(lan, now) {
  const tone = lanTones[lan.state] ?? "warn";
  return keyed(lan.name, el("article.card",
    el("div.row", el("h3", lan.name), badge(lan.state, tone)),
    lan.why && el(`p.${tone}`, advice(lan.why)),
    facts(lan.since && `${lan.state === "down" ? "Down" : "Connected"} since ${clock(lan.since, now)}`,
      Object.entries(lan.services).map(([name, state]) => `${name}: ${state}`)),
    lan.cabs.map((cab) => cabRow(cab, now))));
}
