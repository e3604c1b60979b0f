import { el } from "page/dom.js";
import { startOf } from "page/timeline_model.js";

const CATEGORIES = {
  op: "cpu_op",
  frame: "python_function",
  runtime: "cuda_runtime",
  kernel: "kernel",
  copy: "gpu_memcpy",
  fill: "gpu_memset",
};

function* eventsOf(model) {
  const places = new Map(
    model.tracks.map((track, index) => [
      track,
      { pid: (model.isStacked ? 2 * track.rank : 0) + (track.isStream ? 2 : 1), tid: index + 1 },
    ]),
  );
  for (const [track, place] of places) {
    yield {
      ph: "M",
      name: "process_name",
      ...place,
      args: {
        name:
          (model.isStacked ? `rank ${track.rank}: ` : "") + (track.isStream ? "devices" : "host"),
      },
    };
    yield { ph: "M", name: "thread_name", ...place, args: { name: track.name } };
    for (let index = 0; index < track.starts.length; index += 1) {
      const { name, kind, shapes } = model.labelOf({ track, index });
      const times = {
        ts: track.starts[index] / 1000,
        dur: (track.ends[index] - track.starts[index]) / 1000,
      };
      yield {
        ph: "X",
        cat: CATEGORIES[kind] ?? "user_annotation",
        name,
        ...place,
        ...times,
        args: shapes ? { shapes } : {},
      };
    }
  }
  for (const [index, [from, to]] of model.arrows.entries()) {
    const kind = to.track.isStream ? "ac2g" : "fwdbwd";
    const flow = { cat: kind, name: kind, id: index + 1 };
    yield { ph: "s", ...flow, ...places.get(from.track), ts: startOf(from) / 1000 };
    yield { ph: "f", bp: "e", ...flow, ...places.get(to.track), ts: startOf(to) / 1000 };
  }
}

/** Offers the timeline as a Chrome trace to download. */
export function saveTrace(model, name) {
  const lines = Array.from(eventsOf(model), (event) => JSON.stringify(event));
  const address = URL.createObjectURL(
    new Blob(['{"traceEvents": [\n', lines.join(",\n"), "\n]}\n"], { type: "application/json" }),
  );
  el("a", { href: address, download: `${name}.pt.trace.json` }).click();
  setTimeout(() => URL.revokeObjectURL(address), 60_000);
}
