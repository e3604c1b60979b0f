import { el, note, replace } from "page/dom.js";
import { count, number } from "page/format.js";
import { totalOrPerStep } from "page/per_step.js";

const getter = (field) => (typeof field === "function" ? field : (row) => row[field]);

export const text = (title, field) => ({
  title,
  value: getter(field),
  format: String,
  isText: true,
});

/** Unless it is `always` shown, a column that has nothing but zeros is left out. */
export const figure = (title, field, format, more = {}) => ({
  title,
  value: getter(field),
  format,
  ...more,
});

/** A figure that is summed over steps, and so can be shown for each step instead. */
export const total = (title, field, format, more = {}) =>
  figure(title, field, format, { isTotal: true, ...more });

/** A call that only some steps make is a fraction of a call for each step. */
const meanCount = (value) => (Number.isInteger(value) ? count(value) : number(value));

function content(column, value, steps) {
  if (value === null || value === undefined) {
    return "–";
  }
  const { format, isTotal } = column;
  return isTotal && steps > 1
    ? totalOrPerStep(format(value), (format === count ? meanCount : format)(value / steps))
    : format(value);
}

export const usedColumns = (columns, rows) =>
  columns.filter((column) => column.always || rows.some(column.value));

export function cell(column, row, whole, steps) {
  const value = column.value(row);
  const shown = content(column, value, steps);
  const tint =
    column.bar &&
    whole > 0 &&
    `background: linear-gradient(to left, var(--tint) ${(100 * Math.abs(value)) / whole}%, transparent 0)`;
  return el(
    "td",
    {
      class: column.isText ? "text" : column.tone?.(row),
      title: column.isText && shown,
      style: tint,
    },
    shown,
  );
}

function ordered(rows, column, direction) {
  return rows.toSorted((left, right) => {
    const [first, second] = [column.value(left), column.value(right)];
    return (
      direction *
      (column.isText ? String(first).localeCompare(second) : (first ?? -1) - (second ?? -1))
    );
  });
}

/**
 * Sorts by the column with the title `sortBy`, and by any whose heading is pressed. `steps` is how
 * many steps its totals cover.
 */
export function table(allColumns, rows, { sortBy, pageSize = 15, steps } = {}) {
  if (rows.length === 0) {
    return note("No rows.");
  }
  const columns = usedColumns(allColumns, rows);
  const largest = columns.map(
    (column) =>
      column.bar && rows.reduce((top, row) => Math.max(top, Math.abs(column.value(row))), 0),
  );
  const state = {
    column: columns.find((column) => column.title === sortBy),
    direction: -1,
    shown: pageSize,
  };
  const body = el("tbody");
  const more = el("p", { class: "row more soft" });
  const headings = columns.map((column) =>
    el(
      "th",
      { scope: "col", class: column.isText && "text" },
      el("button", { type: "button", onclick: () => sort(column) }, column.title),
    ),
  );

  function sort(column) {
    const first = column.isText ? 1 : -1;
    state.direction = state.column === column ? -state.direction : first;
    state.column = column;
    draw();
  }

  function showMore() {
    state.shown += 100;
    draw();
    more.querySelector("button")?.focus();
  }

  function draw() {
    const sorted = state.column ? ordered(rows, state.column, state.direction) : rows;
    replace(
      body,
      sorted.slice(0, state.shown).map((row) =>
        el(
          "tr",
          {},
          columns.map((column, index) => cell(column, row, largest[index], steps)),
        ),
      ),
    );
    for (const heading of headings) {
      heading.removeAttribute("aria-sort");
    }
    headings[columns.indexOf(state.column)]?.setAttribute(
      "aria-sort",
      state.direction > 0 ? "ascending" : "descending",
    );
    more.style.display = rows.length > state.shown ? "" : "none";
    replace(
      more,
      `${count(state.shown)} of ${count(rows.length)} rows`,
      el("button", { type: "button", onclick: showMore }, "Show more"),
    );
  }

  draw();
  return el(
    "div",
    {},
    el("div", { class: "scroll" }, el("table", {}, el("thead", {}, el("tr", {}, headings)), body)),
    more,
  );
}
