import { el, replace } from "page/dom.js";
import { percent, sum, time } from "page/format.js";

const totalOf = (box) => box.running_us + box.waiting_us;

/** Callers are above what they call. Pressing a box widens it, and pressing it again goes back. */
export function flameGraph(roots) {
  const whole = sum(roots, totalOf);
  const holder = el("div", { class: "flame" });

  function boxes(all, parentTime, chosen) {
    return el(
      "div",
      { class: "boxes" },
      all.map((box) =>
        el(
          "div",
          { style: `width: ${(100 * totalOf(box)) / parentTime}%` },
          el(
            "button",
            {
              type: "button",
              class: box.origin,
              onclick: () => draw(box === chosen ? null : box),
              tip: [
                box.name,
                box.file,
                `${time(totalOf(box))} (${percent(totalOf(box) / whole)})`,
                box.waiting_us > 0 && `${time(box.waiting_us)} of it waiting`,
              ]
                .filter(Boolean)
                .join("\n"),
            },
            box.name,
          ),
          boxes(box.inner, totalOf(box), chosen),
        ),
      ),
    );
  }

  function draw(chosen) {
    replace(holder, chosen ? boxes([chosen], totalOf(chosen), chosen) : boxes(roots, whole, null));
  }

  draw(null);
  return holder;
}
