// @ts-check

/**
 * The members of a hub's status that this file shows.
 * @typedef {{address: string, name: string, state: string, room: string, music: number, title?: string,
 *   since: string, left?: string}} HubClient
 * @typedef {{clients: number, bans: number, connections: HubClient[], recent_clients: HubClient[],
 *   ban_list: string[]}} HubLists
 */

const clientFilter = /** @type {HTMLInputElement} */ (document.getElementById("filter"));

/** @param {string} text */
const foldText = (text) => text.normalize("NFKC").toLowerCase().trim();

/**
 * @param {HubClient} client
 * @param {string} now
 */
function renderClient(client, now) {
  const { address, name, state, since, left } = client;
  const stateBadge = left
    ? state !== "idle" && badge(`left while ${state}`, state === "in a party" ? "warn" : "")
    : badge(state, state === "idle" ? "" : "accent");
  return keyed(`${address} ${since}`, el("div.item.wrapping",
    el("div.tags", el("b", address), name && playerName(name), stateBadge),
    facts(client.room && `${client.room} room`, songName({ music: client.music, title: client.title }, null),
      left ? `left at ${clock(left, now)}` : `since ${clock(since, now)}`)));
}

/**
 * Fills the sections of clients and bans with the rows that match the filter.
 * @param {HubLists} hub
 * @param {string} now
 */
function renderHubLists(hub, now) {
  const query = foldText(clientFilter.value);
  /** @type {(...texts: string[]) => boolean} */
  const matches = (...texts) => texts.some((text) => foldText(text).includes(query));
  /** @type {(clients: HubClient[]) => Node[]} */
  const renderClients = (clients) =>
    clients.filter(({ name, address }) => matches(name, address)).map((client) => renderClient(client, now));
  /** @type {(id: string, rows: Node[], listedCount: number, totalCount: number) => void} */
  const fillList = (id, rows, listedCount, totalCount) => section(id, rows,
    listedCount > 0 && rows.length === 0 && el("p.muted", "None matches the filter."), unlisted(totalCount, listedCount));

  const recentCount = hub.recent_clients.length;
  const bans = hub.ban_list.map((network) => network.replace(/^([\d.]+)\/32$|\/128$/, "$1"));
  fillList("clients", renderClients(hub.connections), hub.connections.length, hub.clients);
  fillList("recent-clients", renderClients(hub.recent_clients), recentCount, recentCount);
  fillList("bans", bans.filter((ban) => matches(ban)).map((ban) => keyed(ban, el("div.item", ban))), bans.length, hub.bans);
  clientFilter.hidden = hub.clients + recentCount + hub.bans === 0;
}

/** Links to each section that is shown. */
function renderSectionLinks() {
  fill("sections", [...document.querySelectorAll("section:not([hidden]) > h2")].map((heading) => {
    const id = heading.parentElement?.querySelector("[id]")?.id;
    // The filter precedes the clients, and must be in view with them.
    const href = id === "clients" ? "#filter" : `#${id}`;
    return keyed(id, withAttributes(el("a.badge.accent", heading.textContent), { href }));
  }));
}

/**
 * Shows the parts of the page that only a hub has. It runs after all other sections are filled.
 * @param {HubLists} hub
 * @param {string} now
 */
function renderHub(hub, now) {
  clientFilter.oninput = () => renderHubLists(hub, now);
  renderHubLists(hub, now);
  renderSectionLinks();
}
