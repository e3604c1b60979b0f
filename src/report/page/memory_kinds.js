// What memory is for: at the peak, over a step, by layer and by line.

import { legend, linear, plot } from "page/axes.js";
import { shareBar } from "page/charts.js";
import { phaseColor } from "page/colors.js";
import { aside, card, svg } from "page/dom.js";
import { bytes, counted, most, shortPlace, sum, time } from "page/format.js";
import { MEMORY_KINDS, memoryKindsOf } from "page/parts.js";
import { figure, table, text } from "page/table.js";

const RIBBON = 7;

const totalOf = (row) => sum(MEMORY_KINDS, ([field]) => row[field]);

const capitalised = (name) => name[0].toUpperCase() + name.slice(1);

const KIND_COLUMNS = [
  figure("In all", totalOf, bytes, { bar: true, always: true }),
  ...MEMORY_KINDS.map(([field, name]) =>
    figure(capitalised(name), (row) => row[field] || null, bytes),
  ),
];

/** Each kind is an area over those before it, and the phases are a ribbon along the top. */
function overStep({ step, points }, name) {
  const label = `${name} over step ${step}`;
  const x = linear(0, points.at(-1).time_us, time, { ticks: 8 });
  const y = linear(0, most(points, totalOf), bytes, { ticks: 6, extend: true });
  const marks = (toX, toY, area) => {
    const areas = MEMORY_KINDS.map(([field, kind, paint], index) => {
      const top = (point) => toY(sum(MEMORY_KINDS.slice(0, index + 1), ([each]) => point[each]));
      // Memory stays level until the next point.
      const edge = points.map((point) => `H${toX(point.time_us)}V${top(point)}`).join("");
      const d = `M${toX(points[0].time_us)},${toY(0)}${edge}V${toY(0)}z`;
      return (
        points.some((point) => point[field] > 0) &&
        svg("path", { d, fill: paint, "data-part": kind })
      );
    });
    const slice = (point, index) => {
      const left = toX(point.time_us);
      const across = { x: left, width: toX((points[index + 1] ?? point).time_us) - left + 0.5 };
      const tip = [
        `${time(point.time_us)}, ${point.phase}: ${bytes(totalOf(point))}`,
        ...memoryKindsOf(point).map(([kind, amount]) => `${kind}: ${bytes(amount)}`),
      ].join("\n");
      return svg(
        "g",
        { tip },
        point.phase &&
          svg("rect", {
            ...across,
            y: 0,
            height: RIBBON,
            fill: phaseColor(point.phase),
            "data-part": point.phase,
          }),
        svg("rect", {
          ...across,
          y: area.top,
          height: area.bottom - area.top,
          fill: "transparent",
        }),
      );
    };
    return [areas.toReversed(), points.map(slice)];
  };
  const phases = new Set(points.map((point) => point.phase).filter(Boolean));
  return card(
    label,
    plot({ label, x, y, xTitle: "time in the step", height: 240 }, marks),
    legend([
      ...MEMORY_KINDS.map(([, kind, paint]) => [kind, paint]),
      ...[...phases].map((phase) => [`${phase} phase`, phaseColor(phase)]),
    ]),
  );
}

const byOwner = (title, owner, rows, remark) =>
  rows.length > 0 &&
  card(
    [title, aside(remark)],
    table([owner, ...KIND_COLUMNS], rows, { sortBy: "In all", pageSize: 8 }),
  );

export const memoryKinds = (use, name) =>
  use.at_peak && [
    card(
      [
        `${name} at its peak of ${bytes(use.peak_bytes)}`,
        use.peak_step !== null && aside(`in step ${use.peak_step}`),
        use.covered_steps &&
          aside(`(only the first ${counted(use.covered_steps, "step")} were followed)`),
      ],
      shareBar(memoryKindsOf(use.at_peak), bytes),
    ),
    use.over_step?.points.length > 1 && overStep(use.over_step, name),
    byOwner(
      "At the peak, by layer",
      text("Layer", "layer"),
      use.by_layer,
      "without the layers under it",
    ),
    byOwner(
      "At the peak, by line",
      text("Line", (row) => shortPlace(row.location)),
      use.by_line,
      "where the line that allocated it is known",
    ),
  ];
