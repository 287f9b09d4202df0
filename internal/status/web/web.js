"use strict";

// el("div.card.good", ...children) makes an element with classes. A child is a
// node, an array of children, or a value that becomes text. Null, undefined and
// false are left out. Nothing is ever parsed as HTML.
function el(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const node = document.createElement(tag);
  for (const name of classes.filter(Boolean)) node.classList.add(name);
  node.append(...present(children));
  return node;
}

function present(children) {
  return children.flat(Infinity).filter((child) => child != null && child !== false);
}

function withAttributes(node, attributes) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

// keyed marks an item of a list, so that its element is kept when others come and go.
const keyed = (key, node) => withAttributes(node, { "data-key": key });

// fill gives the element with an id these children. It changes only what differs,
// which keeps the reader's focus, selection and scrolling.
function fill(id, ...children) {
  patchChildren(document.getElementById(id), el("div", children));
}

const identity = (node) => `${node.nodeName} ${node.classList?.[0]} ${node.dataset?.key}`;

function patchChildren(parent, wanted) {
  let next = parent.firstChild;
  const removeUpTo = (end) => {
    while (next !== end) {
      const gone = next;
      next = next.nextSibling;
      gone.remove();
    }
  };
  for (const child of [...wanted.childNodes]) {
    let kept = next;
    while (kept && identity(kept) !== identity(child)) kept = kept.nextSibling;
    if (!kept) {
      parent.insertBefore(child, next);
      continue;
    }
    removeUpTo(kept);
    next = kept.nextSibling;
    patch(kept, child);
  }
  removeUpTo(null);
}

function patch(node, wanted) {
  if (node.isEqualNode(wanted)) return;
  if (node instanceof Text) {
    node.data = wanted.data;
    return;
  }
  for (const name of node.getAttributeNames()) if (!wanted.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of wanted.attributes) node.setAttribute(name, value);
  patchChildren(node, wanted);
}

// A tone is "good", "warn", "bad", "accent" or "".
const badge = (text, tone = "") => el(`span.badge.${tone}`, text);

const stat = (value, label) => keyed(label, el("div.stat", el("b", value.toLocaleString()), label));
const count = (n, one, many = `${one}s`) => stat(n, n === 1 ? one : many);

// facts is a line of small items, which wraps between them before it breaks one.
const facts = (...items) => el("div.facts", present(items).filter(Boolean).map((item) => el("span", item)));

// Text that others chose is isolated, so that it cannot reorder what is around it.
const isolated = (text) => el("bdi", text);

// The game writes Latin letters at full width.
const playerName = (name) => isolated(name.replace(/[！-～\u3000]/g, (letter) => letter.normalize("NFKC")));

const songName = ({ music, title }, unknown) => (title ? isolated(title) : music ? `Song ${music}` : unknown);

const difficultyTones = { Basic: "good", Advanced: "warn", Expert: "bad", Master: "master", "Re:Master": "master" };
const difficulty = (name) => badge(name, difficultyTones[name]);

function duration(seconds) {
  const [unit, size] = [["d", 86400], ["h", 3600], ["min", 60]].find(([, size]) => seconds >= 2 * size) ?? ["s", 1];
  return `${Math.max(0, Math.floor(seconds / size))} ${unit}`;
}

// pageHeader renders the state of the connection. A page may replace its members.
const pageHeader = {
  renderLive: () => badge("live", "good"),
  renderOffline: () => badge("offline", "bad"),
  /** @param {number} seconds */
  describeAge: (seconds) => `last update ${duration(seconds)} ago`,
};

// poll calls render with the JSON at url, about once a second while the page is
// in view. The header says whether that works, and if not how old the data is.
async function poll(url, render) {
  let updated, failed;
  const showAge = () => {
    const age = (Date.now() - updated) / 1000;
    const offline = failed || age > 4;
    document.body.classList.toggle("offline", offline);
    if (!offline && !updated) return;
    fill("live", offline ? pageHeader.renderOffline() : pageHeader.renderLive());
    fill("age", offline && updated && pageHeader.describeAge(age));
  };
  setInterval(showAge, 1000);
  for (;;) {
    if (!document.hidden) {
      const data = await fetch(url, { signal: AbortSignal.timeout(10000) })
        .then((answer) => (answer.ok ? answer.json() : null))
        .catch(() => null);
      failed = !data;
      if (data) {
        updated = Date.now();
        render(data);
      }
      showAge();
    }
    await new Promise((resume) => setTimeout(resume, 1000));
  }
}
