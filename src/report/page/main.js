import { reservePhaseColors } from "page/colors.js";
import { device } from "page/device.js";
import { diff } from "page/diff.js";
import { card, choice, el, hideTip, replace } from "page/dom.js";
import { sentence } from "page/format.js";
import { layers } from "page/layers.js";
import { memory } from "page/memory.js";
import { operators } from "page/operators.js";
import { overview } from "page/overview.js";
import { unpack } from "page/payload.js";
import { ranks } from "page/ranks.js";
import { source } from "page/source.js";
import { system } from "page/system.js";
import { timeline } from "page/timeline.js";

const main = document.getElementById("view");
const nav = el("nav", { "aria-label": "Views" });
const page = { data: await unpack("main"), showAgain: () => show() };
const { data } = page;
const VIEWS = data.diff
  ? [diff]
  : [overview, source, operators, layers, timeline, memory, device, ranks, system];
const addressOf = (view) => `#${view.title.toLowerCase()}`;
let latest = null;
// Inside a notebook the page has no address of its own, and a link would load the notebook's.
const isInline = location.protocol === "about:";
let address = location.hash;

function chooseRank(number) {
  page.detail = data.details.find((detail) => detail.rank === number);
  page.rank = data.analysis.ranks.find((rank) => rank.rank === number);
}

async function show() {
  const views = VIEWS.filter((view) => view.applies(page));
  const current = views.find((view) => addressOf(view) === address) ?? views[0];
  const hadFocus = nav.contains(document.activeElement);
  replace(
    nav,
    views.length > 1 &&
      views.map((view) =>
        el("a", { href: addressOf(view), "aria-current": view === current && "page" }, view.title),
      ),
  );
  if (hadFocus) {
    nav.querySelector("[aria-current]").focus();
  }
  hideTip();
  delete main.dataset.view;
  const request = Symbol();
  latest = request;
  let content;
  try {
    content = await current.render(page);
  } catch (error) {
    console.error(error);
    content = card("This view could not be drawn", String(error));
  }
  if (latest === request) {
    replace(main, content);
    main.dataset.view = current.title;
  }
}

function go(to) {
  address = to;
  scrollTo(0, 0);
  show();
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme
    ? dataset.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
  if (main.dataset.view === timeline.title) {
    main.querySelector(".tracks").dispatchEvent(new Event("scroll")); // A canvas must be drawn again.
  }
}

function rankChoice() {
  const numbers = data.details.map((detail) => detail.rank).sort((a, b) => a - b);
  const onChange = (number) => {
    chooseRank(Number(number));
    show();
  };
  return (
    data.analysis.ranks.length > 1 &&
    choice(
      "Rank",
      numbers.map((number) => [number, String(number)]),
      onChange,
      page.rank.rank,
    )
  );
}

/** Which run of its folder this is, and whether it finished. Every view is under them. */
const headlines = () =>
  data.diff
    ? data.diff.runs.flatMap(({ name, run }) => run.headlines.map((line) => `${name}: ${line}`))
    : data.analysis.run.headlines.map(sentence);

if (!data.diff) {
  chooseRank(data.details[0].rank);
  reservePhaseColors(data.analysis.ranks);
}
document.title = `${data.title} · stepscope`;
replace(
  document.getElementById("top"),
  el(
    "div",
    { class: "row heading" },
    el("span", { class: "brand" }, "stepscope"),
    el("h1", {}, data.title),
    data.engine &&
      el(
        "span",
        { class: "soft" },
        data.engine === "torch.profiler" ? "from torch.profiler" : `${data.engine} engine`,
      ),
    el("span", { class: "push" }, !data.diff && rankChoice()),
    el("button", { type: "button", onclick: switchTheme, style: "flex: none" }, "Light or dark"),
  ),
  headlines().map((line) => el("p", { class: "headline" }, line)),
  nav,
);
addEventListener("hashchange", () => go(location.hash));
addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (isInline && link) {
    event.preventDefault();
    go(link.getAttribute("href"));
  }
});
await show();
