// Which tracks a timeline shows, and at what height.

export const RULER = 24;
export const HEADING = 22;
export const LANE = 18;
const GAP = 4;

/** A folded rank keeps what tells who waits for whom: its steps and its collectives. */
function foldedRows(tracks, model, lanes) {
  const main = tracks.find((track) => track.hasSteps) ?? tracks[0];
  const communicating = tracks.filter(
    (track) =>
      track !== main &&
      track.lanes[0].every((index) => model.labelOf({ track, index }).phase === "communication"),
  );
  // With a device, the host only launches a collective, and the stream shows how long it takes.
  const streams = communicating.filter((track) => track.isStream);
  return [
    { track: main, lanes: Math.min(lanes, main.lanes.length), heading: `▸ rank ${main.rank}` },
    ...(streams.length > 0 ? streams : communicating).map((track) => ({ track, lanes: 1 })),
  ];
}

const openRows = (tracks, isStacked) =>
  tracks.map((track, index) => ({
    track,
    lanes: track.lanes.length,
    heading: isStacked && index === 0 ? `▾ ${track.name}` : track.name,
  }));

/** `rows` has each track that is shown, with the `top` of its `lanes` and any `heading`. */
export class Layout {
  constructor(model) {
    this.model = model;
    this.ranks = Map.groupBy(model.tracks, (track) => track.rank);
    // Stacked ranks start folded, so that many are in sight at once.
    this.folded = new Set(model.isStacked ? this.ranks.keys() : []);
    this.arrange();
  }

  arrange() {
    const { model } = this;
    this.rows = new Map();
    this.height = RULER;
    for (const [rank, tracks] of this.ranks) {
      const rows = this.folded.has(rank)
        ? foldedRows(tracks, model, this.ranks.size > 3 ? 1 : 3)
        : openRows(tracks, model.isStacked);
      for (const [index, row] of rows.entries()) {
        const top = this.height + (row.heading ? HEADING : -GAP);
        this.rows.set(row.track, { ...row, top, startsRank: model.isStacked && index === 0 });
        this.height = top + LANE * row.lanes + GAP;
      }
    }
  }

  toggle(rank) {
    if (!this.folded.delete(rank)) {
      this.folded.add(rank);
    }
    this.arrange();
  }

  shows({ track, index }) {
    return track.depths[index] < (this.rows.get(track)?.lanes ?? 0);
  }

  topOf({ track, index }) {
    return this.rows.get(track).top + LANE * track.depths[index];
  }

  /** The rank whose first heading is at that height, or undefined. */
  rankAt(y) {
    const isAt = ({ top, startsRank }) => startsRank && y < top && y >= top - HEADING;
    return [...this.rows.values()].find(isAt)?.track.rank;
  }

  /** The `track` and `depth` at that height, or null. */
  laneAt(y) {
    const row = [...this.rows.values()].find(
      ({ top, lanes }) => y >= top && y < top + LANE * lanes,
    );
    return row ? { track: row.track, depth: Math.floor((y - row.top) / LANE) } : null;
  }
}
