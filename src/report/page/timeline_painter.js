import { roundStep } from "page/axes.js";
import { phaseColor } from "page/colors.js";
import { HEADING, LANE, Layout, RULER } from "page/timeline_layout.js";
import { endOf, eventAt, firstWhere, isSame, phaseOf, startOf } from "page/timeline_model.js";

const RIBBON = 6;
const MOST_ARROWS = 20;
const PHASE_KINDS = ["phase", "validation", "hook", "compilation", "outside"];
const GREYS = ["#c3c9d4", "#d2d7e0", "#b4bcca"];
const ON_DEVICE = ["#8fb0c7", "#a9c4d6", "#7ca0b9"];

/** From 0 to 2, so that neighbours with different names mostly differ. */
function shadeOf({ name }) {
  let hash = 0;
  for (const letter of name.slice(0, 60)) {
    hash = (hash * 31 + letter.codePointAt(0)) % 1009;
  }
  return hash % 3;
}

function rulerText(nanoseconds, step) {
  const [size, unit] = [
    [1e9, "s"],
    [1e6, "ms"],
    [1e3, "µs"],
  ].find(([size]) => step >= size / 10) ?? [1e3, "µs"];
  return `${(nanoseconds / size).toLocaleString("en-US", { maximumFractionDigits: 3 })} ${unit}`;
}

/** Draws the part of a timeline that `view` says: from, to, scroll and selected. */
export class Painter {
  constructor(canvas, model, view) {
    Object.assign(this, {
      canvas,
      model,
      view,
      pen: canvas.getContext("2d"),
      shades: model.labels.map(shadeOf),
      layout: new Layout(model),
    });
  }

  /** A phase has its own colour, and what runs in it has a paler one. */
  paintOf(event) {
    const label = this.model.labelOf(event);
    const shade = this.shades[event.track.labels[event.index]];
    if (label.phase && PHASE_KINDS.includes(label.kind)) {
      return [phaseColor(label.phase), 0];
    }
    const phase = label.phase || (label.kind !== "step" && phaseOf(this.model, event));
    if (phase) {
      return [phaseColor(phase), 0.25 + 0.12 * shade];
    }
    return [(event.track.isStream ? ON_DEVICE : GREYS)[label.kind === "step" ? 0 : shade], 0];
  }

  toX(time) {
    return ((time - this.view.from) / (this.view.to - this.view.from)) * this.canvas.clientWidth;
  }

  toTime(x) {
    return this.view.from + (x / this.canvas.clientWidth) * (this.view.to - this.view.from);
  }

  topOf(event) {
    return this.layout.topOf(event) - this.view.scroll;
  }

  rankAt(y) {
    return y > RULER ? this.layout.rankAt(y + this.view.scroll) : undefined;
  }

  eventAt(x, y) {
    const lane = y > RULER && this.layout.laneAt(y + this.view.scroll);
    return lane
      ? eventAt(lane.track, lane.depth, this.toTime(x), this.toTime(2) - this.toTime(0))
      : null;
  }

  draw() {
    const { canvas, pen } = this;
    const style = getComputedStyle(canvas.closest(".card"));
    this.theme = { ink: style.color, line: style.borderTopColor, card: style.backgroundColor };
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.textBaseline = "middle";
    for (const { track, top, lanes, heading, startsRank } of this.layout.rows.values()) {
      const y = top - this.view.scroll;
      if (heading) {
        pen.fillStyle = startsRank ? this.theme.ink : this.theme.line;
        pen.fillRect(0, y - HEADING, canvas.clientWidth, 1);
        pen.fillStyle = this.theme.ink;
        pen.font = `600 12px ${style.fontFamily}`;
        pen.fillText(heading, 6, y - HEADING / 2 - (track.hasSteps ? 2 : -1));
      }
      pen.font = `11px ${style.fontFamily}`;
      for (const lane of heading && track.hasSteps ? track.phases.lanes : []) {
        this.drawLane(track.phases, lane, y - RIBBON, RIBBON);
      }
      track.lanes.slice(0, lanes).forEach((lane, depth) => {
        if (y + LANE * depth > 0 && y + LANE * depth < canvas.clientHeight) {
          this.drawLane(track, lane, y + LANE * depth);
        }
      });
    }
    this.drawArrows();
    this.drawSelected();
    this.drawRuler();
  }

  /** At most one event a pixel, so the time that it takes does not grow with the trace. */
  drawLane(track, lane, y, height = LANE) {
    const { pen } = this;
    const width = this.canvas.clientWidth;
    const endsAfter = (time, from) =>
      firstWhere(lane.length, (place) => track.ends[lane[place]] > time, from);
    for (
      let place = endsAfter(this.view.from, 0);
      place < lane.length && track.starts[lane[place]] <= this.view.to;
    ) {
      const index = lane[place];
      const left = Math.max(this.toX(track.starts[index]), 0);
      const size = Math.min(this.toX(track.ends[index]), width) - left;
      const [paint, paleness] = this.paintOf({ track, index });
      for (const layer of paleness > 0 ? [paint, `rgb(255 255 255 / ${paleness})`] : [paint]) {
        pen.fillStyle = layer;
        pen.fillRect(left, y, size > 3 ? size - 1 : Math.max(size, 1), height - 1);
      }
      if (size > 28 && height === LANE) {
        pen.fillStyle = "#10141b";
        pen.fillText(
          this.fitted(this.model.labels[track.labels[index]].name, size - 8),
          left + 4,
          y + LANE / 2,
        );
      }
      place = endsAfter(this.toTime(left + 1), place + 1);
    }
  }

  fitted(name, room) {
    const width = this.pen.measureText(name).width;
    return width <= room
      ? name
      : `${name.slice(0, Math.max(Math.floor((name.length * room) / width) - 2, 1))}…`;
  }

  /** All those in view if they are few, and otherwise the selected event's. */
  drawArrows() {
    const { pen, view } = this;
    const isInView = (event) => startOf(event) <= view.to && endOf(event) >= view.from;
    const inView = this.model.arrows.filter((ends) => ends.some(isInView));
    for (const [from, to] of inView.filter((ends) => ends.every((end) => this.layout.shows(end)))) {
      const isSelected = isSame(from, view.selected) || isSame(to, view.selected);
      if (!isSelected && inView.length > MOST_ARROWS) {
        continue;
      }
      const [x0, y0, x1, y1] = [from, to].flatMap((event) => [
        this.toX(startOf(event)),
        this.topOf(event) + LANE / 2,
      ]);
      pen.globalAlpha = isSelected ? 1 : 0.35;
      pen.strokeStyle = pen.fillStyle = this.theme.ink;
      pen.stroke(new Path2D(`M${x0},${y0}C${x0 + 30},${y0} ${x1 - 30},${y1} ${x1},${y1}`));
      pen.fill(new Path2D(`M${x1},${y1}l-7,-3.5v7z`));
    }
    pen.globalAlpha = 1;
  }

  drawSelected() {
    const { pen, view } = this;
    if (view.selected && this.layout.shows(view.selected)) {
      const left = Math.max(this.toX(startOf(view.selected)), -2);
      const right = Math.min(this.toX(endOf(view.selected)), this.canvas.clientWidth + 2);
      pen.strokeStyle = this.theme.ink;
      pen.lineWidth = 2;
      pen.strokeRect(left, this.topOf(view.selected), right - left, LANE - 1);
    }
  }

  drawRuler() {
    const { pen, view, canvas } = this;
    pen.fillStyle = this.theme.card;
    pen.fillRect(0, 0, canvas.clientWidth, RULER);
    const step = roundStep(((view.to - view.from) * 130) / canvas.clientWidth);
    for (let tick = Math.ceil(view.from / step); tick * step < view.to; tick += 1) {
      const x = Math.round(this.toX(tick * step));
      pen.fillStyle = this.theme.line;
      pen.fillRect(x, 0, 1, RULER);
      pen.fillStyle = this.theme.ink;
      pen.fillText(rulerText(tick * step, step), x + 5, RULER / 2);
    }
  }
}
