import { legend } from "page/axes.js";
import { phaseColor } from "page/colors.js";
import { card, choice, el, hideTip, note, onWidth, replace, showTip } from "page/dom.js";
import { time } from "page/format.js";
import { unpack } from "page/payload.js";
import { saveTrace } from "page/perfetto.js";
import { endOf, findNext, modelOf, startOf } from "page/timeline_model.js";
import { Painter } from "page/timeline_painter.js";

const SHORTEST_NS = 100;
const HELP =
  "Drag to pan, and scroll with Ctrl to zoom. Keys: W and S zoom, A and D pan, N and P select the next and previous event, F fits it, and 0 shows all.";

class Viewer {
  constructor(model) {
    this.model = model;
    this.view = { from: 0, to: model.end, scroll: 0, selected: null };
    this.canvas = el("canvas", {
      tabindex: 0,
      "aria-label": `Timeline. ${HELP}`,
      style: "width: 100%",
    });
    this.painter = new Painter(this.canvas, model, this.view);
    this.node = el(
      "div",
      { class: "tracks", onscroll: () => this.redraw() },
      el("div", {}, this.canvas),
    );
    this.details = el(
      "p",
      { class: "selection", "aria-live": "polite" },
      el("span", { class: "soft" }, HELP, model.isStacked && " Press a rank's name to unfold it."),
    );
    this.shown = el("span", { class: "soft shown" });
    this.fitHeight();
    onWidth(this.node, () => this.redraw());
    this.listenToPointer();
    this.canvas.addEventListener("keydown", (event) => this.press(event));
  }

  fitHeight() {
    this.node.firstChild.style.height = `${this.painter.layout.height}px`;
  }

  toggle(rank) {
    this.painter.layout.toggle(rank);
    this.fitHeight();
    this.redraw();
  }

  redraw() {
    cancelAnimationFrame(this.frame);
    this.shown.textContent = `${time((this.view.to - this.view.from) / 1000)} in view`;
    this.frame = requestAnimationFrame(() => {
      this.view.scroll = this.node.scrollTop;
      this.canvas.style.height = `${Math.min(this.node.clientHeight, this.painter.layout.height)}px`;
      if (this.canvas.isConnected) {
        this.painter.draw();
      }
    });
  }

  show(from, length) {
    const span = Math.min(Math.max(length, SHORTEST_NS), this.model.end);
    this.view.from = Math.min(Math.max(from, 0), this.model.end - span);
    this.view.to = this.view.from + span;
    this.redraw();
  }

  zoom(factor, about = (this.view.from + this.view.to) / 2) {
    const span = this.view.to - this.view.from;
    const length = Math.max(span * factor, SHORTEST_NS);
    this.show(about - ((about - this.view.from) * length) / span, length);
  }

  pan(share) {
    const span = this.view.to - this.view.from;
    this.show(this.view.from + share * span, span);
  }

  fit(event, margin = 0.25) {
    if (event) {
      this.fitAll([event], margin);
    }
  }

  fitAll(events, margin) {
    const start = Math.min(...events.map(startOf));
    const length = Math.max(...events.map(endOf)) - start;
    this.show(start - margin * length, (1 + 2 * margin) * length);
  }

  select(event) {
    this.view.selected = event;
    if (event) {
      const { name, kind, shapes } = this.model.labelOf(event);
      replace(
        this.details,
        el("strong", {}, name),
        ` ${shapes}`,
        el("br"),
        el("span", { class: "soft" }, `${kind} on ${event.track.name}: `),
        time((endOf(event) - startOf(event)) / 1000),
        el("span", { class: "soft" }, `, from ${time(startOf(event) / 1000)}`),
      );
    }
    this.redraw();
  }

  reveal(event) {
    if (!this.painter.layout.shows(event)) {
      this.toggle(event.track.rank);
    }
    this.select(event);
    const span = this.view.to - this.view.from;
    if (startOf(event) > this.view.to || endOf(event) < this.view.from) {
      this.show(startOf(event) - span / 2, span);
    }
    const top = this.painter.topOf(event);
    if (top < 24 || top > this.node.clientHeight - 20) {
      this.node.scrollTop += top - this.node.clientHeight / 2;
    }
  }

  step(by) {
    const { track, index } = this.view.selected ?? { track: this.model.tracks[0], index: -1 };
    this.reveal({ track, index: Math.min(Math.max(index + by, 0), track.starts.length - 1) });
  }

  find(words) {
    const event = findNext(this.model, words, this.view.selected);
    if (event) {
      this.reveal(event);
      this.fit(event, 1);
    } else {
      replace(this.details, `No event's name has "${words}".`);
    }
  }

  press(event) {
    const key =
      { ArrowLeft: "a", ArrowRight: "d", "+": "w", "=": "w", "-": "s" }[event.key] ??
      event.key.toLowerCase();
    const action = {
      w: () => this.zoom(0.5),
      s: () => this.zoom(2),
      a: () => this.pan(-0.2),
      d: () => this.pan(0.2),
      n: () => this.step(1),
      p: () => this.step(-1),
      f: () => this.fit(this.view.selected),
      0: () => this.show(0, Infinity),
    }[key];
    if (action && !event.ctrlKey && !event.metaKey && !event.altKey) {
      event.preventDefault();
      action();
    }
  }

  listenToPointer() {
    const { canvas, painter } = this;
    const under = (event) => painter.eventAt(event.offsetX, event.offsetY);
    let drag = null;
    canvas.addEventListener("pointerdown", (event) => {
      drag = { x: event.clientX, moved: 0 };
      canvas.setPointerCapture(event.pointerId);
    });
    canvas.addEventListener("pointermove", (event) => {
      const hovered = !drag && under(event);
      if (hovered) {
        showTip(
          event,
          `${this.model.labelOf(hovered).name}\n${time((endOf(hovered) - startOf(hovered)) / 1000)}`,
        );
      } else {
        hideTip();
      }
      if (drag) {
        this.pan((drag.x - event.clientX) / canvas.clientWidth);
        drag = { x: event.clientX, moved: drag.moved + Math.abs(drag.x - event.clientX) };
      }
    });
    canvas.addEventListener("pointerup", (event) => {
      const rank = painter.rankAt(event.offsetY);
      if (drag?.moved < 4 && rank !== undefined) {
        this.toggle(rank);
      } else if (drag?.moved < 4) {
        this.select(under(event));
      }
    });
    canvas.addEventListener("lostpointercapture", () => {
      drag = null;
    });
    canvas.addEventListener("pointerleave", hideTip);
    canvas.addEventListener("dblclick", (event) => this.fit(under(event)));
    canvas.addEventListener(
      "wheel",
      (event) => {
        if (event.ctrlKey || event.metaKey) {
          event.preventDefault();
          this.zoom(
            Math.exp(Math.max(-0.5, Math.min(0.5, event.deltaY / 100))),
            painter.toTime(event.offsetX),
          );
        } else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
          event.preventDefault();
          this.pan(event.deltaX / canvas.clientWidth);
        }
      },
      { passive: false },
    );
  }
}

/** Ranks start at different moments of one clock, whose nanoseconds only a BigInt can hold. */
async function load(details) {
  const starts = details.map((detail) => BigInt(detail.timeline_start));
  const earliest = starts.reduce((one, other) => (other < one ? other : one));
  const rankOf = async ({ rank }, index) => ({
    rank,
    payload: await unpack(`timeline-${rank}`),
    offset: Number(starts[index] - earliest),
  });
  return modelOf(await Promise.all(details.map(rankOf)));
}

function phaseLegend({ labels }) {
  const names = new Set(labels.map((label) => label.phase).filter(Boolean));
  return legend([...names].slice(0, 16).map((name) => [name, phaseColor(name)]));
}

function timelineCard(model, details, stackSwitch) {
  const viewer = new Viewer(model);
  const button = (label, onclick, more) =>
    el("button", { type: "button", onclick, ...more }, label);
  // Of stacked ranks, a step is that step on all of them.
  const steps = [
    ...Map.groupBy(model.steps, (step) =>
      model.isStacked ? model.labelOf(step).name : step,
    ).values(),
  ].slice(0, 2000);
  const options = steps.map(([step], index) => [
    index,
    model.labelOf(step).name.replace("ProfilerStep#", "step "),
  ]);
  const summarised = details.find((detail) => detail.timeline_summarised);
  const fileName = model.isStacked ? "ranks" : `rank${details[0].rank}`;
  return card(
    "Timeline",
    el(
      "div",
      { class: "row" },
      steps.length > 1 &&
        choice("Show", [["", "all steps"], ...options], (index) =>
          index ? viewer.fitAll(steps[index], 0.02) : viewer.show(0, Infinity),
        ),
      stackSwitch,
      button("Zoom in", () => viewer.zoom(0.5)),
      button("Zoom out", () => viewer.zoom(2)),
      el("input", {
        type: "search",
        placeholder: "Find, then Enter",
        "aria-label": "Find an event",
        onkeydown: (event) => event.key === "Enter" && viewer.find(event.target.value),
      }),
      viewer.shown,
      button("Save for Perfetto", () => saveTrace(model, fileName), { class: "push" }),
    ),
    viewer.node,
    phaseLegend(model),
    viewer.details,
    summarised &&
      note(
        model.isStacked && `Rank ${summarised.rank}: `,
        summarised.timeline_summarised,
        " The saved trace has the same; stepscope merge writes one with all.",
      ),
  );
}

const models = new Map();
let stacksRanks = false;

export const timeline = {
  title: "Timeline",
  applies: ({ detail }) => detail.has_timeline,
  async render({ data, detail, showAgain }) {
    const all = data.details
      .filter((each) => each.has_timeline)
      .sort((one, other) => one.rank - other.rank);
    const details = stacksRanks ? all : [detail];
    const name = details.map((each) => each.rank).join();
    if (!models.has(name)) {
      models.set(name, load(details));
    }
    const onchange = async (event) => {
      stacksRanks = event.target.checked;
      await showAgain();
      document.getElementById("stack")?.focus();
    };
    return timelineCard(
      await models.get(name),
      details,
      all.length > 1 &&
        el(
          "label",
          {},
          el("input", { type: "checkbox", id: "stack", checked: stacksRanks, onchange }),
          " Stack ranks",
        ),
    );
  },
};
