// @ts-check

/** @typedef {{player: string, parties: number, wins: number, losses: number, draws: number}} StandingsRow */

/**
 * @param {StandingsRow[]} rows
 * @returns {Element | false} false if there are no rows
 */
function renderStandings(rows) {
  const headings = ["Player", "Parties", "Wins", "Losses", "Draws"];
  return rows.length > 0 && el("table",
    el("thead", el("tr", headings.map((heading) => el("th", heading)))),
    el("tbody", rows.map(({ player, parties, wins, losses, draws }) => keyed(player,
      el("tr", el("td", el("bdi", player)), [parties, wins, losses, draws].map((total) => el("td", total)))))));
}
