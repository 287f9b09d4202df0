// @ts-check

/**
 * @typedef {object} Recruit A member of `recruits` in /api/status.
 * @property {string} [id]
 * @property {string} from
 * @property {number} music
 * @property {string} [title]
 * @property {string[]} players
 * @property {string[]} [difficulties]
 * @property {boolean} full
 * @property {boolean} [virtual]
 * @property {boolean} [event_mode]
 * @property {boolean} [local]
 * @property {string} [declined]
 * @property {Record<string, string>} [shown_at]
 * @property {string[]} [selectable_on]
 * @property {string[]} [selected_on]
 */

/** @typedef {{recruits: Recruit[], control?: boolean, lans: {address?: string}[]}} RecruitStatus */

const tokenStorageKey = "partylinkd control token";

/**
 * @typedef {object} SelectionState
 * @property {string} token The control token, or "".
 * @property {string} error Why the last selection failed, or "".
 * @property {RecruitStatus} status The status that was rendered last.
 */

/** @type {SelectionState} */
const selectionState = { token: "", error: "", status: { recruits: [], lans: [] } };

/** Moves the token from the URL fragment to local storage, so that neither a bookmark nor a shared link has it. */
function loadToken() {
  const received = location.hash.match(/^#token=(.+)/)?.[1];
  if (received) {
    history.replaceState(null, "", location.pathname + location.search);
    Object.assign(selectionState, { token: received, error: "" });
  }
  try {
    if (received) localStorage.setItem(tokenStorageKey, received);
    selectionState.token = localStorage.getItem(tokenStorageKey) ?? "";
  } catch {
    // Storage is disabled, so the token lasts until the page is reloaded.
  }
}

/**
 * @param {string} id The recruit, or "" for the automatic choice.
 * @param {string} lan
 */
async function selectRecruit(id, lan) {
  try {
    const response = await fetch("api/recruits/select", {
      method: "POST",
      headers: { Authorization: `Bearer ${selectionState.token}`, "Content-Type": "application/json" },
      body: JSON.stringify({ id, lan }),
      referrerPolicy: "same-origin", // under the page's own policy, some browsers send Origin: null
      signal: AbortSignal.timeout(5000),
    });
    const result = await response.json();
    selectionState.error = response.ok ? "" : `${result.problem} ${result.fix}`;
    selectionState.status.recruits = result.recruits ?? selectionState.status.recruits;
  } catch {
    selectionState.error = "The bridge did not answer. Try again.";
  }
  renderRecruits(selectionState.status);
}

/**
 * @param {Recruit} recruit
 * @param {boolean} hasSeveralLANs
 * @returns {HTMLElement[]} One button for each LAN, which selects the recruit or restores the automatic choice.
 */
function createSelectionButtons(recruit, hasSeveralLANs) {
  const selectedOn = recruit.selected_on ?? [];
  return [...new Set([...(recruit.selectable_on ?? []), ...selectedOn])].sort().map((lan) => {
    const isSelected = selectedOn.includes(lan);
    const label = isSelected ? "Back to automatic" : "Play this one";
    return keyed(lan, withAttributes(el("button", label, hasSeveralLANs && [" on ", isolated(lan)]), {
      type: "button", "data-recruit": isSelected ? "" : recruit.id, "data-lan": lan, "aria-pressed": isSelected,
    }));
  });
}

/** @param {Recruit} recruit */
function createRecruitBadge(recruit) {
  if (recruit.full) return badge("full");
  if (recruit.declined) return badge("not joining", "warn");
  return recruit.selected_on ? badge("chosen", "good") : badge("open", "accent");
}

/**
 * @param {Recruit} recruit
 * @param {HTMLElement[]} buttons
 */
function createRecruitCard(recruit, buttons) {
  const players = recruit.players.map((name, index) => {
    const chart = recruit.difficulties?.[index] ?? "None";
    return [playerName(name), chart !== "None" && difficulty(chart)];
  });
  const isWaiting = recruit.selected_on?.some((lan) => !recruit.shown_at?.[lan]) && !recruit.full;
  const key = recruit.id ?? `${recruit.from} ${recruit.players}`;
  return keyed(key, el(`article.card.${recruit.selected_on ? "chosen" : ""}`,
    el("div.row", el("h3", songName({ title: "", ...recruit }, "Recruit")), createRecruitBadge(recruit)),
    el("div.tags", players, recruit.virtual && badge("virtual"), recruit.event_mode && badge("event mode", "warn")),
    recruit.declined && el("p.warn", sentence(recruit.declined)),
    facts(el("span", "From ", isolated(recruit.from)),
      Object.entries(recruit.shown_at ?? {}).map(([lan, address]) => `shown on ${lan} as ${address}`)),
    isWaiting && el("p.muted", "It is next, once the party that a cabinet here has joined starts or is left."),
    buttons));
}

/**
 * @param {RecruitStatus} status
 * @returns {string} What keeps a selection from having its effect, or "".
 */
function describeSelectionObstacle({ control, recruits }) {
  if (!control || !recruits.some((recruit) => recruit.selectable_on)) return "";
  if (!selectionState.token) return "To choose one, open the address that the bridge prints on a terminal.";
  const isHidden = recruits.some((recruit) => recruit.selected_on && !recruit.local) &&
    recruits.some((recruit) => recruit.local && !recruit.virtual && !recruit.selected_on);
  return isHidden ? "A cabinet here is recruiting too. Its neighbours show whichever came first." : "";
}

/** @param {RecruitStatus} status */
function renderRecruits(status) {
  selectionState.status = status;
  const canSelect = status.control && selectionState.token;
  const hasSeveralLANs = status.lans.filter((lan) => lan.address).length > 1;
  const obstacle = describeSelectionObstacle(status);
  if (status.recruits.length === 0) selectionState.error = "";
  section("recruits",
    status.recruits.map((recruit) =>
      createRecruitCard(recruit, canSelect ? createSelectionButtons(recruit, hasSeveralLANs) : [])),
    selectionState.error !== "" && withAttributes(el("p.rejection.empty.bad", selectionState.error), { role: "alert" }),
    obstacle !== "" && el("p.empty", obstacle),
    Boolean(canSelect) && status.recruits.length === 0 &&
      el("p.empty", "Nobody is recruiting. When someone does, choose them here."));
}

loadToken();
addEventListener("hashchange", loadToken);
// The list is patched in place, so one listener serves all of its buttons.
document.getElementById("recruits")?.addEventListener("click", ({ target }) => {
  const button = target instanceof Element ? target.closest("button") : null;
  if (button) selectRecruit(button.dataset.recruit ?? "", button.dataset.lan ?? "");
});
