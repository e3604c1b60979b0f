// The overview's short lists of what takes most time.

import { legend } from "page/axes.js";
import { bar } from "page/charts.js";
import { phaseColor, SKY, STEEL } from "page/colors.js";
import { aside, card, el } from "page/dom.js";
import { most, percent, place, shortPlace, sum, time } from "page/format.js";
import { passesOf } from "page/parts.js";

const LONGEST = 5;

const timeOf = (item) => sum(item.parts, ([, amount]) => amount);

/** `items` have a `label`, a `title` and `parts`. Each share is of `whole`. `key` heads a legend. */
function topList({ title, view, of, items, steps, whole = sum(items, timeOf), key = false }) {
  const top = items
    .filter(timeOf)
    .toSorted((one, other) => timeOf(other) - timeOf(one))
    .slice(0, LONGEST);
  const row = (item) =>
    el(
      "li",
      { title: item.title },
      item.label,
      bar(item.parts, (amount) => time(amount / (steps || 1)), most(top, timeOf)),
      el("span", {}, time(timeOf(item) / (steps || 1))),
      el("span", { class: "soft" }, percent(timeOf(item) / whole)),
    );
  const painted = new Map(
    top.flatMap(({ parts }) =>
      parts.filter(([, amount]) => amount > 0).map(([name, , paint]) => [name, paint]),
    ),
  );
  return (
    top.length > 0 &&
    card(
      [el("a", { href: `#${view}` }, title), aside(steps > 0 ? `${of} per step` : `${of} in all`)],
      el("ol", { class: "top", "data-list": view }, top.map(row)),
      key !== false && legend([...painted], key),
    )
  );
}

/** A path's end tells it from others, so its start is what gets cut. */
const pathLabel = (path) => el("span", { class: "name path" }, el("bdi", {}, path));

/** Only those with none under them, since a parent's time is its children's. */
function topLayers({ rank: { layers }, detail }) {
  const onDevice = layers.some((row) => row.forward_device_us > 0);
  const suffix = onDevice ? "_device_us" : "_us";
  const assigned = layers.filter((row) => !row.name.startsWith("(unassigned)"));
  const roots = assigned.filter((row) => row.depth === 0);
  // The name of the only model says nothing, and takes the room of its layers' names.
  const prefix = roots.length === 1 && roots[0].name.length > 8 ? `${roots[0].name}.` : "";
  const itemOf = (row) => ({
    label: pathLabel(
      row.name.startsWith(prefix) && row.name !== `${prefix}(self)`
        ? row.name.slice(prefix.length)
        : row.name,
    ),
    title: `${row.name} ${row.type}`,
    parts: passesOf(row, suffix),
  });
  return topList({
    title: "Top layers",
    view: "layers",
    of: onDevice ? "device time" : "operator time",
    items: assigned.filter((row, index) => !(assigned[index + 1]?.depth > row.depth)).map(itemOf),
    whole: sum(layers.filter((row) => row.depth === 0).map(itemOf), timeOf),
    steps: detail.steps_in_totals,
    key: "",
  });
}

function topLines({ detail: { source } }) {
  if (!source) {
    return null;
  }
  const files = new Map(source.files.map(([file, lines]) => [file, new Map(lines)]));
  const itemOf = ({ location, time_us, phase }) => ({
    label: el(
      "span",
      { class: "line" },
      pathLabel(shortPlace(location)),
      el(
        "code",
        { class: "name soft" },
        files.get(location.file)?.get(location.line)?.trim() ??
          (location.line > 0 && location.function),
      ),
    ),
    title: `${place(location)} in ${location.function}`,
    parts: [phase ? [phase, time_us, phaseColor(phase)] : ["mixed", time_us, STEEL]],
  });
  return topList({
    title: "Top lines",
    view: "source",
    of: source.lines.sampled ? "sampled time" : "time",
    items: source.lines.rows.map(itemOf),
    steps: source.steps,
    key: source.lines.rows.some((row) => row.phase) && "Mostly in",
  });
}

const named = (name, amount, paint) => ({
  label: el("span", { class: "name" }, name),
  title: name,
  parts: [["time", amount, paint]],
});

const topKernels = ({ rank, detail }) =>
  topList({
    title: "Top kernels",
    view: "kernels",
    of: "time",
    items: rank.kernels.map((row) => named(row.name, row.total_us, STEEL)),
    steps: detail.steps_in_events,
  });

const topOperators = ({ detail }) =>
  topList({
    title: "Top operators",
    view: "operators",
    of: "self time",
    items: detail.operators.name
      .filter((row) => !row.on_device && !row.is_range)
      .map((row) => named(row.name, row.self_us, SKY)),
    steps: detail.steps_in_totals,
  });

/** Layers and lines, and kernels or operators in place of any that the profile lacks. */
export const topLists = (page) =>
  [topLayers, topLines, topKernels, topOperators]
    .map((make) => make(page))
    .filter(Boolean)
    .slice(0, 2);
