// Times are nanoseconds since the first event. An event is its track and its index there.

/** The first index in [0, length) for which `isPast` holds, or `length`. */
export function firstWhere(length, isPast, from = 0) {
  let [low, high] = [from, length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    [low, high] = isPast(middle) ? [low, middle] : [middle + 1, high];
  }
  return low;
}

/** A lane holds the indices of the events at one depth, which are in order and disjoint. */
function trackOf({ name, is_stream, gaps, durations, labels }, offset, firstLabel) {
  const starts = new Float64Array(gaps.length);
  const ends = new Float64Array(gaps.length);
  const depths = new Uint16Array(gaps.length);
  const lanes = [];
  const open = [];
  let start = offset;
  for (let index = 0; index < gaps.length; index += 1) {
    start += gaps[index];
    starts[index] = start;
    ends[index] = start + durations[index];
    while (open.length > 0 && open.at(-1) <= start) {
      open.pop();
    }
    const depth = Math.min(open.length, 200);
    depths[index] = depth;
    lanes[depth] ??= [];
    lanes[depth].push(index);
    open.push(ends[index]);
  }
  return {
    name,
    isStream: is_stream,
    starts,
    ends,
    depths,
    labels: labels.map((label) => label + firstLabel),
    lanes,
  };
}

/**
 * One timeline of one rank or several. Each has its `payload`, and its `offset` from the earliest.
 * Each track gets its rank's `phases`, which are laid out as a track but are not one.
 */
export function modelOf(ranks) {
  const [tracks, labels, arrows] = [[], [], []];
  for (const { rank, payload, offset } of ranks) {
    const firstLabel = labels.length;
    const phases = trackOf(payload.phases, offset, firstLabel);
    const own = payload.tracks.map((track) => ({
      ...trackOf(track, offset, firstLabel),
      name: ranks.length > 1 ? `rank ${rank}: ${track.name}` : track.name,
      rank,
      phases,
    }));
    for (let at = 0; at < payload.arrows.length; at += 4) {
      const [from, fromIndex, to, toIndex] = payload.arrows.slice(at, at + 4);
      arrows.push([
        { track: own[from], index: fromIndex },
        { track: own[to], index: toIndex },
      ]);
    }
    for (const [name, kind, shapes, phase] of payload.labels) {
      labels.push({ name, kind, shapes, phase });
    }
    tracks.push(...own);
  }
  const steps = [];
  let end = 1;
  for (const track of tracks) {
    for (let index = 0; index < track.ends.length; index += 1) {
      end = Math.max(end, track.ends[index]);
      const { kind, phase } = labels[track.labels[index]];
      track.followsPhases ||= kind === "step" || phase === "backward";
      if (kind === "step") {
        steps.push({ track, index });
        track.hasSteps = true;
      }
    }
  }
  return {
    tracks,
    labels,
    arrows,
    steps,
    end,
    isStacked: ranks.length > 1,
    labelOf: ({ track, index }) => labels[track.labels[index]],
  };
}

export const startOf = ({ track, index }) => track.starts[index];

export const endOf = ({ track, index }) => track.ends[index];

export const isSame = (one, other) => one.track === other?.track && one.index === other.index;

/** The event of a lane that is at `time` or, within `slack`, nearest after it. */
export function eventAt(track, depth, time, slack) {
  const lane = track.lanes[depth] ?? [];
  const exact = lane[firstWhere(lane.length, (place) => track.ends[lane[place]] >= time)];
  const near = lane[firstWhere(lane.length, (place) => track.ends[lane[place]] >= time - slack)];
  const index = track.starts[exact] <= time ? exact : near;
  return track.starts[index] <= time + slack ? { track, index } : null;
}

/**
 * The name of the innermost phase that holds all of an event. Only the loop's thread and the
 * autograd engine's follow the phases: a loader's workers and a device do not.
 */
export function phaseOf(model, event) {
  const { phases, followsPhases } = event.track;
  for (let depth = followsPhases ? phases.lanes.length - 1 : -1; depth >= 0; depth -= 1) {
    const span = eventAt(phases, depth, (startOf(event) + endOf(event)) / 2, 0);
    if (span && startOf(span) <= startOf(event) && endOf(span) >= endOf(event)) {
      return model.labelOf(span).phase;
    }
  }
  return "";
}

/** The next event whose name has `words`, after `after` and round to the start again. */
export function findNext(model, words, after) {
  const matches = model.labels.map(({ name }) => name.toLowerCase().includes(words.toLowerCase()));
  const earliest = (from) =>
    model.tracks
      .map((track) => ({
        track,
        index: track.labels.findIndex(
          (label, index) => matches[label] && track.starts[index] > from,
        ),
      }))
      .filter(({ index }) => index >= 0)
      .sort((one, other) => startOf(one) - startOf(other))[0];
  return earliest(after ? startOf(after) : -1) ?? earliest(-1);
}
