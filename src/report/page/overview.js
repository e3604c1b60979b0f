import { lineChart, shareBar, stackedBars } from "page/charts.js";
import { ALARM, phaseColor } from "page/colors.js";
import { aside, card, choice, columns, el, list, replace } from "page/dom.js";
import { fatalShortage, findings } from "page/findings.js";
import { counted, sentence, significant, time } from "page/format.js";
import { keyFigures } from "page/key_figures.js";
import { activitiesOf, phasesOf, wallTimeOf } from "page/parts.js";
import { topLists } from "page/top_lists.js";

const CHART_HEIGHT = 120;

function meanStep({ mean_phases: phases, mean_step_us: activities, device }) {
  const labelled = (label, parts) =>
    el(
      "div",
      { class: "labelled" },
      el("span", { class: "soft" }, label),
      el("div", {}, shareBar(parts)),
    );
  return (
    phases.some((phase) => phase.time_us > 0) &&
    card(
      ["Where a step goes", aside("on average")],
      device
        ? [
            labelled("Activity", activitiesOf(activities)),
            labelled("Host's phase", phasesOf(phases)),
          ]
        : shareBar(phasesOf(phases)),
    )
  );
}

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
      paint: phaseColor("validation"),
      places: passes.map(({ step, time_us }) => ({
        x: step,
        tip: `Validation at step ${step}: ${time(time_us)}`,
      })),
    },
    {
      name: "incident",
      paint: ALARM,
      places: incidents.map(({ step, reason }) => ({ x: step, tip: reason })),
    },
  ];
  return (
    spans.length > 1 &&
    card(
      ["Step time", isGrouped && aside(`up to ${counted(spans[0].steps, "step")} a point`)],
      lineChart({
        label: "Step time over the run",
        series,
        format: time,
        markers,
        height: CHART_HEIGHT,
        isCompact: true,
      }),
    )
  );
}

function lossCurve({ loss }) {
  const points = loss
    .filter((point) => point.loss !== null)
    .map((point) => [point.step, point.loss]);
  const places = loss
    .filter((point) => point.loss === null)
    .map(({ step }) => ({ x: step, tip: `The loss is not finite at step ${step}` }));
  return (
    loss.length > 1 &&
    points.length > 0 &&
    card(
      "Loss",
      lineChart({
        label: "Loss over the run",
        series: [{ name: "loss", points }],
        format: significant,
        markers: [{ name: "not finite", paint: ALARM, places }],
        height: CHART_HEIGHT,
        isCompact: true,
        fromZero: false,
      }),
    )
  );
}

/** A trace knows no whole run, but it may have some of the parts. */
function wallTime({ wall_time: parts, setup_us: setup, validation, checkpoints }, { history }) {
  if (parts) {
    return card(["The run's wall time", aside(time(parts.total_us))], shareBar(wallTimeOf(parts)));
  }
  return list(
    "Time beside training",
    [
      history.steps > 0 && setup > history.p50 && `Set-up: ${time(setup)}`,
      validation.count > 0 && `Validation: ${time(validation.time_us)}`,
      checkpoints.count > 0 && `Checkpoints: ${time(checkpoints.time_us)}`,
    ].filter(Boolean),
  );
}

function eachStep(rank) {
  if (rank.steps.length < 2) {
    return null;
  }
  const chart = el("div");
  const draw = (by) => {
    const parts = (step) => (by === "phase" ? phasesOf(step.phases) : activitiesOf(step.parts_us));
    replace(
      chart,
      stackedBars({
        label: "Each recorded step",
        xTitle: "step",
        bars: rank.steps.map((step, index) => ({
          label: step.step ?? index,
          parts: parts(step),
        })),
      }),
    );
  };
  const first = rank.device ? "activity" : "phase";
  draw(first);
  return card(
    "Each recorded step",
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
    const { incidents } = data.analysis;
    const fatal = fatalShortage(data.analysis); // It heads the findings.
    const others = incidents.filter((incident) => incident !== fatal);
    const answers = [
      meanStep(rank),
      columns(
        stepTimes(
          detail,
          incidents.filter((incident) => !hasRanks || incident.rank === rank.rank),
        ),
        lossCurve(rank),
      ),
      columns(topLists(page)),
      eachStep(rank),
    ].filter(Boolean);
    const rest = [
      wallTime(rank, detail),
      list("What the profile could not see", unseen(page)),
      list(
        "What this page summarises",
        [...data.summarised, detail.timeline_summarised].filter(Boolean),
      ),
    ];
    // Findings have a column of their own, so however many there are, the answers stay in sight.
    // The rest goes under whichever is likely to be shorter.
    const isLong = answers.length > 0 && data.analysis.findings.length > 1;
    return [
      keyFigures(page),
      el(
        "div",
        { class: answers.length > 0 ? "beside" : "stack" },
        el(
          "div",
          { class: "stack" },
          findings(data.analysis),
          list(
            "Incidents",
            others.map(
              ({ rank, reason, file }) =>
                `${hasRanks ? `Rank ${rank}: ` : ""}${reason}${file && ` See ${file}`}`,
            ),
          ),
          !isLong && rest,
        ),
        answers.length > 0 && el("div", { class: "stack" }, answers, isLong && rest),
      ),
    ];
  },
};
