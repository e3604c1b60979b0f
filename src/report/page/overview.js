import { color } from "page/axes.js";
import { lineChart, partsOf, phasesOf, shareBar, stackedBars } from "page/charts.js";
import { card, choice, columns, el, list, note, replace, tiles } from "page/dom.js";
import { bytes, count, counted, percent, place, sentence, time } from "page/format.js";

const TITLES = {
  backend: "GPUs communicate through the host",
  communication: "Communication is not hidden",
  copies: "Copies take a notable share",
  "data-loader": "Training waits for data",
  "data-parallel": "One process drives several GPUs",
  died: "A process died",
  gc: "Garbage collection takes a notable share",
  "gpu-memory": "The GPU's memory is nearly full",
  "grad-in-validation": "Validation builds a graph",
  hang: "The job hung",
  "host-sync": "The host stops for the device",
  "low-gpu-use": "The GPU is mostly not computing",
  "memory-growth": "Memory grows with each step",
  "shape-churn": "New shapes keep appearing",
  "slow-code": "Your own code is slow",
  "slow-hook": "A hook is slow",
  straggler: "A rank holds the others up",
  "tensor-cores": "Tensor Cores are unused",
  "tiny-ops": "Operators are too small",
  unsteady: "Step times are unsteady",
};

function saving({ estimated_saving_us: us, estimated_saving_bytes: size }) {
  const amount = size === null ? us !== null && time(us) : bytes(size);
  return amount && el("span", { class: "saving push" }, `Saves about ${amount} a step`);
}

function finding(found, index, language) {
  const changes =
    language || found.change_in_cpp === found.change_in_python
      ? [["Change", language === "Python" ? found.change_in_python : found.change_in_cpp]]
      : [
          ["In C++", found.change_in_cpp],
          ["In Python", found.change_in_python],
        ];
  return el(
    "li",
    { class: "finding", "data-id": found.id },
    el(
      "div",
      { class: "row" },
      el("h3", {}, `${index + 1}. ${TITLES[found.id]}`),
      el("span", { class: "chip" }, found.id),
      saving(found),
    ),
    el("p", {}, found.message),
    el(
      "dl",
      {},
      found.location && [
        el("dt", {}, "Where"),
        el("dd", {}, el("code", {}, place(found.location))),
      ],
      changes.map(([label, change]) => [el("dt", {}, label), el("dd", {}, change)]),
    ),
  );
}

/** Without stacks, whatever runs outside operators was not examined. */
function noFinding({ state }, hasLines) {
  if (state !== "finished") {
    return el("p", {}, "No rule found a fault in the steps that were saved.");
  }
  return [
    el("p", { class: hasLines && "good" }, "No rule found anything to fix."),
    !hasLines && note("There are no stacks, so code outside operators was not examined."),
  ];
}

const findings = ({ findings: all, run, ranks, language }) =>
  card(
    "What to fix",
    all.length > 0
      ? el(
          "ol",
          { class: "findings" },
          all.map((found, index) => finding(found, index, language)),
        )
      : noFinding(
          run,
          ranks.some((rank) => rank.lines.length > 0),
        ),
  );

function stepTimes({ history }, incidents) {
  const { spans, passes } = history;
  const isGrouped = spans.some((span) => span.steps > 1);
  const series = [
    {
      name: isGrouped ? "mean step time" : "step time",
      points: spans.map((span) => [span.step, span.mean]),
    },
  ];
  if (isGrouped) {
    series.push({ name: "slowest step", points: spans.map((span) => [span.step, span.max]) });
  }
  const markers = [
    {
      name: "validation pass",
      paint: color(5),
      places: passes.map(({ step, time_us }) => ({
        x: step,
        tip: `Validation at step ${step}: ${time(time_us)}`,
      })),
    },
    {
      name: "incident",
      paint: color(4),
      places: incidents.map(({ step, reason }) => ({ x: step, tip: reason })),
    },
  ];
  return (
    spans.length > 1 &&
    card(
      "Step time over the run",
      lineChart({ label: "Step time over the run", series, format: time, markers, height: 275 }),
      isGrouped && note(`Each point covers up to ${counted(spans[0].steps, "step")}.`),
    )
  );
}

function breakdown(rank) {
  const chart = el("div");
  const draw = (by) => {
    const parts = (step) => (by === "phase" ? phasesOf(step.phases) : partsOf(step.parts_us));
    replace(
      chart,
      rank.steps.length === 1
        ? shareBar(parts(rank.steps[0]))
        : stackedBars({
            label: "Each recorded step",
            xTitle: "step",
            bars: rank.steps.map((step, index) => ({
              label: step.step ?? index,
              parts: parts(step),
            })),
          }),
    );
  };
  if (rank.steps.length === 0) {
    return (
      rank.mean_phases.length > 0 &&
      card("Where a step's time goes", shareBar(phasesOf(rank.mean_phases)))
    );
  }
  const first = rank.device ? "activity" : "phase";
  draw(first);
  return card(
    "Where a step's time goes",
    el(
      "div",
      { class: "row" },
      choice(
        "Split by",
        [
          ["phase", "the host's phase"],
          ["activity", "activity"],
        ],
        draw,
        first,
      ),
    ),
    chart,
  );
}

function figures({ data, rank, detail }) {
  const { history } = detail;
  const ranks = data.analysis.ranks.length;
  return tiles(
    history.steps > 1
      ? ["Median step", time(history.p50)]
      : history.steps > 0 && ["Step", time(history.mean)],
    history.steps > 1 && [`Slowest, step ${history.slowest_step}`, time(history.max)],
    [
      "Steps recorded",
      history.steps > detail.recorded_steps
        ? `${count(detail.recorded_steps)} of ${count(history.steps)}`
        : count(detail.recorded_steps),
    ],
    rank.setup_us > history.p50 && history.steps > 0 && ["Set-up, in no step", time(rank.setup_us)],
    rank.validation.count > 0 && ["Validation, in all", time(rank.validation.time_us)],
    rank.checkpoints.count > 0 && ["Checkpoints, in all", time(rank.checkpoints.time_us)],
    rank.device && [
      "Kernels, of a step",
      percent(rank.mean_step_us.kernel / rank.mean_step_us.total),
    ],
    ranks > 1 && ["Ranks", count(ranks)],
    data.analysis.incidents.length > 0 && ["Incidents", count(data.analysis.incidents.length)],
  );
}

function unseen({ data, rank, detail }) {
  const { warnings, notes, run } = data.analysis;
  return [
    ...[...warnings, ...notes].filter((line) => !run.headlines.includes(line)).map(sentence),
    rank.memory.length === 0 && "Memory was not recorded: turn profile_memory on.",
    rank.layers.length === 0 &&
      "Layers were not recorded: watch the model, or in torch.profiler turn with_stack on.",
    !detail.operators.shape && "Shapes were not recorded: turn record_shapes on.",
  ].filter(Boolean);
}

export const overview = {
  title: "Overview",
  applies: () => true,
  render(page) {
    const { data, rank, detail } = page;
    const hasRanks = data.analysis.ranks.length > 1;
    return [
      findings(data.analysis),
      figures(page),
      columns(
        stepTimes(
          detail,
          data.analysis.incidents.filter((incident) => !hasRanks || incident.rank === rank.rank),
        ),
        breakdown(rank),
      ),
      list(
        "Incidents",
        data.analysis.incidents.map(
          ({ rank, reason, file }) =>
            `${hasRanks ? `Rank ${rank}: ` : ""}${reason}${file && ` See ${file}`}`,
        ),
      ),
      list("What the profile could not see", unseen(page)),
      list(
        "What this page summarises",
        [...data.summarised, detail.timeline_summarised].filter(Boolean),
      ),
    ];
  },
};
