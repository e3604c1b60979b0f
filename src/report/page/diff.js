import { card, el, list, note, replace, tiles } from "page/dom.js";
import { count, number, percent, sentence, signed, time } from "page/format.js";
import { figure, table, text } from "page/table.js";

const toneOf = (value) => (value > 0 ? "bad" : value < 0 && "good");

const change = (title, field) =>
  figure(title, field, signed(time), {
    bar: true,
    tone: (row) => row.significant && toneOf(row[field]),
  });

const ROWS = [
  text("Name", "key"),
  figure("Calls", "count_change", signed(number)),
  change("Self time", "self_cpu_time_change"),
  change("Self device time", "self_device_time_change"),
  figure("Beyond noise", "significant", (is) => (is ? "yes" : "no"), { always: true }),
];

const FUNCTIONS = [
  text("Function", "function"),
  text("File", "file"),
  change("Time for each step, sampled", "time_change"),
];

const RUNS = [
  text("Run", "name"),
  figure("Steps", "steps", count),
  figure("Warm-up left out", "warmup_steps", count),
  figure("Mean step", "mean_step_us", time, { bar: true }),
  figure("Deviation", "deviation_us", time),
  figure("Cost of a million steps", "cost_per_million_steps", number),
];

function verdict({ step_change: size, step_change_low: low, significant }) {
  if (significant) {
    return el(
      "span",
      { class: toneOf(size) },
      `${percent(Math.abs(size))} ${size > 0 ? "more" : "less"} time`,
    );
  }
  return low === null ? "Too few steps to tell" : "Within noise";
}

function comparison(each, run, base) {
  const holder = el("div");
  const draw = (showsAll) =>
    replace(
      holder,
      table(
        ROWS,
        each.rows.filter((row) => showsAll || row.significant),
      ),
    );
  draw(false);
  const functions = each.functions.filter((row) => row.significant);
  const { step_change_low: low, step_change_high: high } = each;
  return [
    tiles(
      [`${run.name}, against ${base.name}`, verdict(each)],
      ["Mean step", `${time(base.mean_step_us)} → ${time(run.mean_step_us)}`],
      low !== null && ["95% interval", `${signed(percent)(low)} to ${signed(percent)(high)}`],
    ),
    card(
      `What changed in ${run.name}`,
      el(
        "div",
        { class: "row" },
        el(
          "label",
          {},
          el("input", { type: "checkbox", onchange: (event) => draw(event.target.checked) }),
          " Show changes within noise too",
        ),
      ),
      holder,
      note(
        "For each step. Time outside any operator, such as waiting for data, is the self time of ProfilerStep*.",
      ),
    ),
    functions.length > 0 && card("Your functions that changed", table(FUNCTIONS, functions)),
  ];
}

export const diff = {
  title: "Diff",
  applies: () => true,
  render({ data }) {
    const { comparisons, runs, warnings } = data.diff;
    return [
      comparisons.map((each, index) => comparison(each, runs[index + 1], runs[0])),
      card("Runs", table(RUNS, runs)),
      list("Warnings", warnings.map(sentence)),
    ];
  },
};
