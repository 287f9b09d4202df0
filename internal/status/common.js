
const words = (name) => name.replaceAll("_", " ");
// A first word with a digit or a dot in it is a name, such as eth1, and keeps its case.
const capitalised = (text) => text.replace(/^[a-z](?![a-z]*(\d|\.\w))/, (letter) => letter.toUpperCase());
const sentence = (text) => capitalised(text) + (text.endsWith(".") ? "" : ".");
const versionsText = (versions) => versions && `ROM ${versions.rom}, data ${versions.data}`;
const secondsBetween = (from, to) => (Date.parse(to) - Date.parse(from)) / 1000;
const milliseconds = (ms) => `${ms.toFixed(ms < 10 ? 1 : 0)} ms`;
const listed = (items) => items.map((item, i) => [i > 0 && (i === items.length - 1 ? " and " : ", "), item]);

const timeOfDay = { hour: "numeric", minute: "2-digit" };
const clocks = [timeOfDay, { ...timeOfDay, month: "short", day: "numeric" }]
  .map((parts) => new Intl.DateTimeFormat([], parts));

// clock gives a time of day, with its date once that is not obvious.
const clock = (time, now) => clocks[secondsBetween(time, now) > 12 * 3600 ? 1 : 0].format(new Date(time));

// advice sets off the commands and flags in the program's own words.
function advice(text) {
  return sentence(text).split(/(`[^`]*`|--[a-z-]+)/)
    .map((part, i) => (i % 2 ? el("code", part.replaceAll("`", "")) : part));
}

function svg(tag, attributes, ...children) {
  const node = withAttributes(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes);
  node.append(...present(children));
  return node;
}

// A chart is 100 units wide and high, with lines across it at the given heights.
function chart(label, gridLines, ...curves) {
  return svg("svg",
    { class: "chart", viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": label },
    svg("path", { class: "grid", d: gridLines.map((y) => `M0,${y}H100`).join("") }), curves);
}

// A curve is a line through points, shaded as far as the height base.
function curve(tone, points, base) {
  const path = points.map((point) => point.map((n) => n.toFixed(2))).join("L");
  return svg("g", { class: tone },
    svg("path", { class: "area", d: `M${points[0][0]},${base}L${path}V${base}Z` }),
    svg("path", { class: "line", d: `M${points[0]}L${path}` }));
}

const caption = (...items) => items.some(Boolean) && el("div.caption", facts(items));
