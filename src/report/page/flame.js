import { el, replace } from "page/dom.js";
import { most } from "page/format.js";

const ROW_HEIGHT = 23;
const NARROWEST = 0.002;

/** Lays out trees side by side from `start`, as shares of the width, and returns where they end. */
export function placeBoxes(boxes, nodes, shareOf, start = 0, level = 0) {
  let left = start;
  for (const node of nodes) {
    const share = shareOf(node);
    if (share > NARROWEST) {
      boxes.push({ node, left, share, level });
      placeBoxes(boxes, node.children, shareOf, left, level + 1);
    }
    left += share;
  }
  return left;
}

/** `describe` gives a box's `label`, `tip` and `paint`. */
export function drawBoxes(graph, boxes, describe, onPress) {
  graph.style.height = `${ROW_HEIGHT * (most(boxes, (box) => box.level) + 1)}px`;
  replace(
    graph,
    boxes.map((box) => {
      const { node, left, share, level } = box;
      const { label, tip, paint } = describe(box);
      return el(
        "button",
        {
          type: "button",
          style: `left: ${100 * left}%; width: ${100 * share}%; top: ${ROW_HEIGHT * level}px; background: color-mix(in srgb, ${paint}, white ${10 + 12 * (level % 4)}%)`,
          tip,
          onclick: () => {
            onPress(node);
            graph.firstChild?.focus();
          },
        },
        label,
      );
    }),
  );
}
