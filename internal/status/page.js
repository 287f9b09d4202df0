
// section fills an element, and hides its heading while it has nothing to show.
function section(id, ...children) {
  fill(id, children);
  document.getElementById(id).closest("section").hidden = present(children).length === 0;
}

function findingCard(finding) {
  const [title, ...details] = finding.problem.split(": ");
  return keyed(`${finding.where} ${title}`, el(`article.card.finding.${finding.minor ? "minor" : ""}`,
    el("div.wrapping", el("h3", sentence(title).slice(0, -1)), badge(finding.where)),
    details.length > 0 && el("p", sentence(details.join(": "))),
    finding.fix && el("p.fix", advice(finding.fix))));
}

// alerts name in short what makes /healthz fail. The cards below have the causes.
function alerts({ hub, lans }) {
  const phrases = { down: "is down, so nobody can play there.", muted: "is muted, so nothing is sent there." };
  return present([
    hub?.draining && "The hub is stopping. It takes no new parties, and exits when the last song is over.",
    lans.map((lan) => phrases[lan.state] && `${lan.name} ${phrases[lan.state]}`),
  ]);
}

function stats({ hub, lans, sites, link, recruits, songs }, parties, faults) {
  const played = songs && count(songs.finished, "song played", "songs played");
  if (hub) {
    return [
      stat(hub.clients, "online"), count(parties, "party", "parties"), count(recruits.length, "public room"),
      count(hub.unlisted_rooms, "unlisted room"), played, hub.bans > 0 && count(hub.bans, "ban"),
      hub.rendezvous && count(hub.rendezvous.sites, "site"),
    ];
  }
  const neighbours = lans.flatMap((lan) => lan.cabs).filter((cab) => !cab.ours);
  return [
    lans.some((lan) => lan.address) && count(neighbours.length, "cab heard", "cabs heard"),
    link && count(sites.filter((site) => site.state === "connected").length, "site linked", "sites linked"),
    count(parties, "party", "parties"), played, count(faults.length, "finding"),
  ];
}

const unlisted = (total, shown) => total > shown && el("p.empty", `And ${(total - shown).toLocaleString()} more.`);

function partiesNote(total, shown, passingCount) {
  if (total === 0) return el("p.empty", "No party is under way.");
  if (passingCount === 0) return unlisted(total, shown);
  const subject = passingCount === 1 ? "A party passes" : `${passingCount} parties pass`;
  return el("p.empty", `${subject} through here, between other sites.`);
}

poll("api/status", (status) => {
  const { now, hub, link, findings, sites } = status;
  const faults = findings.filter((finding) => !finding.minor);
  const underWay = status.parties.filter((party) => !party.over);
  const passingCount = link?.passing ?? 0;
  const parties = hub?.party_count ?? underWay.length + passingCount;
  fill("health", alerts(status).map((alert) => el("p.card", alert)));
  fill("stats", stats(status, parties, faults));
  section("findings", faults.map(findingCard));
  section("parties", underWay.map((party) => partyCard(party, now)),
    partiesNote(parties, underWay.length, passingCount));
  renderRecruits(status);
  section("sites", sites.map((site) => siteCard(site, now)), link && ownSiteCard(link, sites));
  section("standings", renderStandings(status.standings));
  section("recent", status.parties.filter((party) => party.over).map((party) => partyCard(party, now)));
  section("lans", status.lans.map((lan) => lanCard(lan, now)));
  section("notes", findings.filter((finding) => finding.minor).map(findingCard));
  section("drops", Object.entries(status.drops).map(([reason, n]) =>
    keyed(reason, el("div.row", el("span", reason), el("span.figure", n.toLocaleString())))));
  if (hub) renderHub(hub, now);
  fill("about", `partylinkd ${status.version}`, " · up ", duration(secondsBetween(status.started, now)),
    ["api/status", "api/events", "metrics", "healthz"]
      .map((path) => [" · ", withAttributes(el("a", path), { href: path })]));
});
