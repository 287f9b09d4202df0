
const fullScore = 1010000;
// A race chart spans at least this each way, so that a dead heat looks like one.
const leastReach = 500;
const percent = (achievement) => `${(achievement / 10000).toFixed(4)}%`;

// What a cab is doing in each ClientStateID.
const activities = {
  First: "starting", Setup: "starting", Wait: "idle", Connect: "connecting", Request: "asking to join",
  Joined: "choosing options", FinishSetting: "waiting to start", ToReady: "getting ready", BeginPlay: "getting ready",
  AllBeginPlay: "loading the song", Ready: "about to start", Sync: "about to start", Play: "playing",
  FinishPlay: "at the song's end", News: "showing the result", NewsEnd: "showing the result",
  Result: "showing the result", Disconnected: "disconnected", Finish: "done", Error: "in error",
};

function partyBadge(party) {
  if (party.final || party.outcome === "finished") return badge("finished");
  if (party.over) return badge(party.started ? "ended early" : "not played", "warn");
  if (party.stall) return badge(party.stall.link_down ? "interrupted" : "stalled", "warn");
  if (playersOf(party).length === 0) return badge("under way", "accent");
  return party.started ? badge("playing", "good") : badge("starting", "accent");
}

const playersOf = (party) => party.members.flatMap((member) => member.players);

function playerRow(party, player) {
  const tone = `player${playersOf(party).indexOf(player)}`;
  const scored = player.rank > 0;
  const mark = player.skipped ? "skipped" : party.final && player.full_combo !== "None" && player.full_combo;
  return el("div.player",
    el("div.row",
      el("div.tags", el(`span.dot.${tone}`), scored && el("span.rank", `#${player.rank}`),
        playerName(player.name || "Unknown player"), player.difficulty !== "None" && difficulty(player.difficulty),
        mark && badge(mark, player.skipped ? "" : "accent")),
      scored && el("span.figure", percent(player.achievement))),
    scored && !party.over && el("div.row",
      withAttributes(el(`progress.${tone}`), { value: player.achievement, max: fullScore, "aria-label": "Score" }),
      el("span.muted.misses", `${player.misses} missed`)));
}

// raceChart draws how far each player is above the average, since the scores
// themselves all climb along one line. It returns the chart and its label.
function raceChart({ race }) {
  if (race.length < 2 || race[0].length < 2) return [];
  const moments = race[0].map((_, i) => race.map((scores) => scores[i]));
  const leads = moments.map((scores) => scores.map((n) => n - scores.reduce((a, b) => a + b) / scores.length));
  const reach = Math.max(leastReach, ...leads.flat().map(Math.abs));
  const widest = percent(Math.max(...moments.map((scores) => Math.max(...scores) - Math.min(...scores))));
  const points = (player) => leads.map((lead, i) => [(100 * i) / (leads.length - 1), 50 - (48 * lead[player]) / reach]);
  const label = `Who led, by up to ${widest}`;
  return [chart(label, [50], race.map((_, i) => curve(`player${i}`, points(i), 50))), label];
}

function chainText({ over, chain, max_chain: longest, full_chain: full }) {
  if (longest === 0) return null;
  if (!over) return `Chain ${chain}, best ${longest}`;
  return `${full ? "Full" : "Best"} chain ${longest}`;
}

function getActivity({ stall }, member) {
  if (stall && stall.site === member.site) return "out of reach";
  return member.state !== "First" && activities[member.state];
}

function renderStall({ site, since, link_down: linkDown }, now) {
  const silence = since && ` Nothing has come from there for ${duration(secondsBetween(since, now))}.`;
  return el("p.warn", isolated(site), linkDown ? " is out of reach." : " has stopped reporting scores.", silence,
    " The party goes on if it is back in time.");
}

function memberRows(party, member, i) {
  const rows = member.players.map((player) => playerRow(party, player));
  if (party.over) return rows;
  const role = `${i === 0 ? "Host" : "Guest"}${member.virtual ? " (virtual)" : ""}`;
  return el("div.item", facts(role, member.site && isolated(member.site), member.address,
    getActivity(party, member)), rows);
}

function endedFacts({ ended, members }, now) {
  const sites = [...new Set(members.map((member) => member.site).filter(Boolean))];
  const virtual = members.map((member, i) => member.virtual && (i === 0 ? "host" : "guest")).filter(Boolean);
  return facts(clock(ended, now), sites.length > 0 && el("span", listed(sites.map(isolated))),
    virtual.length > 0 && `virtual ${virtual.length > 1 ? "cabs" : virtual[0]}`);
}

function partyCard(party, now) {
  const [race, raceLabel] = raceChart(party);
  return keyed([party.began, party.music].join(), el("article.card",
    el("div.row", el("h3", songName(party, "Party")), partyBadge(party)),
    party.over && endedFacts(party, now),
    party.stall && renderStall(party.stall, now),
    party.reason && !party.final && el("p.warn", sentence(party.reason)),
    party.members.map((member, i) => memberRows(party, member, i)),
    race, caption(raceLabel, chainText(party))));
}
