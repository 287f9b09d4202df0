// @ts-check

/**
 * The types of rooms.json, as page.go writes it.
 * @typedef {{id: string, music: number, title?: string}} Song
 * @typedef {{name: string, difficulty: string}} Seat
 * @typedef {Song & {players: (Seat & {rating: number})[], full: boolean, cabs: number, capacity: number,
 *   age_seconds: number}} Room
 * @typedef {Song & {players: (Seat & {rank: number, achievement: number})[], started: boolean}} PublicParty
 * @typedef {{online: number, unlisted: boolean, stopping: boolean, stops_by?: string, rooms: Room[],
 *   party_count: number, parties: PublicParty[]}} LobbyView
 */

const relativeTimeFormat = new Intl.RelativeTimeFormat(pageLanguage);
const clockFormat = new Intl.DateTimeFormat(pageLanguage, { timeStyle: "medium" });

/** @param {number} seconds */
function formatAge(seconds) {
  if (seconds < 120) return relativeTimeFormat.format(-Math.floor(seconds), "second");
  if (seconds < 7200) return relativeTimeFormat.format(-Math.floor(seconds / 60), "minute");
  return relativeTimeFormat.format(-Math.floor(seconds / 3600), "hour");
}

/** @param {Song} song */
const renderTitle = (song) => el("h3", song.title ? isolated(song.title) : translateText("song", { id: song.music }));

/** @param {Room} room */
function describeSeats(room) {
  if (room.capacity > 2) return translateText("roomOfFour", { cabs: room.cabs });
  return translateText(room.full ? "joined" : "waiting");
}

/** @param {Room} room */
function renderRoom(room) {
  const age = translateText(room.age_seconds < 120 ? "justOpened" : "opened", { time: formatAge(room.age_seconds) });
  return keyed(room.id, el("article.card",
    el("div.row", renderTitle(room), badge(translateText(room.full ? "full" : "open"), room.full ? "" : "accent")),
    room.players.map(({ name, rating, difficulty: level }) => el("div.row",
      el("span.tags", playerName(name), rating > 0 && el("span.muted", translateText("rating", { rating }))),
      difficulty(level))),
    facts(describeSeats(room), age)));
}

/** @param {PublicParty} party */
function renderParty(party) {
  const state = party.started ? badge(translateText("playing"), "good") : badge(translateText("starting"), "accent");
  return keyed(party.id, el("article.card",
    el("div.row", renderTitle(party), state),
    party.players.map(({ name, rank, achievement, difficulty: level }) => el("div.row",
      el("span.tags", rank > 0 && el("span.muted", `#${rank}`), playerName(name), level !== "None" && difficulty(level)),
      rank > 0 && el("span.score", `${(achievement / 10000).toFixed(4)}%`)))));
}

/** @param {LobbyView} view */
function renderStopNotice({ stopping, stops_by: stopsBy }) {
  const deadline = stopsBy && [" ", translateText("stopsBy", { time: clockFormat.format(new Date(stopsBy)) })];
  fill("stopping", stopping && el("p.card", translateText("stoppingNotice"), deadline));
  pageHeader.renderLive = () => (stopping ? badge(translateText("stopping"), "warn") : badge(translateText("live"), "good"));
}

/** @param {LobbyView} view */
function renderLobby(view) {
  const { rooms, parties, unlisted } = view;
  const url = location.origin + location.pathname.replace(/\/+$/, "");
  renderStopNotice(view);
  fill("join",
    el("p", translate("joinSteps", { file: el("code", "WorldLink.toml") })),
    el("pre", el("code", `LobbyUrl=${JSON.stringify(url)}`)),
    el("p.muted", translate(unlisted ? "unlistedHint" : "publicHint", { path: el("code", "/r/") })));

  /** @type {[number, keyof typeof english][]} */
  const counts = [
    [view.online, unlisted ? "lobbyPlayers" : "online"],
    [rooms.filter((room) => !room.full).length, "openRooms"],
    [view.party_count, "parties"],
  ];
  fill("stats", counts.map(([count, key]) => stat(count, translateText(key, { count }))));
  fill("rooms", rooms.map(renderRoom),
    rooms.length === 0 && el("p.empty", translateText(view.stopping ? "noRoomsWhileStopping" : "noRooms")));

  const omittedCount = view.party_count - parties.length;
  fill("parties", parties.map(renderParty),
    omittedCount > 0 && el("p.empty", translateText("more", { count: omittedCount })));
  document.querySelector("section")?.toggleAttribute("hidden", parties.length === 0);
}

document.documentElement.lang = pageLanguage;
document.title = `${translateText("title")} · partylinkd`;
document.querySelector("h1")?.replaceChildren(translateText("title"));
fill("join-title", translateText("joinTitle"));
fill("rooms-title", translateText("roomsTitle"));
fill("parties-title", translateText("partiesTitle"));
pageHeader.renderOffline = () => badge(translateText("offline"), "bad");
pageHeader.describeAge = (seconds) => translateText("lastUpdate", { time: formatAge(seconds) });
poll("rooms.json", renderLobby);
