// Elements are built from nodes and strings, and never from markup, so a name stays text.

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) {
      node.addEventListener(name.slice(2), value);
    } else if (name === "tip") {
      node.addEventListener("pointermove", (event) => showTip(event, value));
      node.addEventListener("pointerleave", hideTip);
    } else if (value !== undefined && value !== false) {
      node.setAttribute(name, value);
    }
  }
  node.append(...present(children));
  return node;
}

export const el = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const replace = (node, ...children) => node.replaceChildren(...present(children));

export const card = (title, ...children) =>
  el("section", { class: "card" }, el("h2", {}, title), children);

/** Small words beside a heading. */
export const aside = (text) => el("span", { class: "soft aside" }, text);

export const note = (...children) => el("p", { class: "soft" }, children);

export const columns = (...cards) =>
  present(cards).length > 0 && el("div", { class: "columns" }, cards);

export const list = (title, sentences) =>
  sentences.length > 0 &&
  card(
    title,
    el(
      "ul",
      {},
      sentences.map((text) => el("li", {}, text)),
    ),
  );

function tile([label, figure, { id, tone, details } = {}]) {
  const lines = (details || []).filter(Boolean);
  return el(
    "div",
    { class: "card", "data-figure": id, title: [figure, ...lines].join("\n") },
    el("span", { class: "soft label" }, label),
    el("strong", { class: tone }, figure),
    lines.slice(0, 2).map((line) => el("small", { class: "soft" }, line)),
  );
}

/** Each is a label, a figure, and optionally its `id`, its `tone` and lines of `details`. */
export const tiles = (...all) => el("div", { class: "tiles" }, all.filter(Boolean).map(tile));

/** `options` are pairs of a value and its text. */
export const choice = (label, options, onChange, chosen) =>
  el(
    "label",
    {},
    el("span", { class: "soft" }, `${label} `),
    el(
      "select",
      { "aria-label": label, onchange: (event) => onChange(event.target.value) },
      options.map(([value, text]) => el("option", { value, selected: value === chosen }, text)),
    ),
  );

export function showTip(event, text) {
  const tip = document.getElementById("tooltip");
  tip.textContent = text;
  tip.hidden = false;
  tip.style.left = "0";
  tip.style.left = `${Math.max(4, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20))}px`;
  tip.style.top = `${Math.min(event.clientY + 16, innerHeight - tip.offsetHeight - 4)}px`;
}

export function hideTip() {
  document.getElementById("tooltip").hidden = true;
}

/** Calls `draw` with the node's width when it first has one, and whenever that changes. */
export function onWidth(node, draw) {
  let drawn = 0;
  new ResizeObserver(() => {
    if (node.clientWidth > 0 && node.clientWidth !== drawn) {
      drawn = node.clientWidth;
      requestAnimationFrame(() => draw(drawn)); // Drawing changes the height, which is observed too.
    }
  }).observe(node);
  return node;
}
