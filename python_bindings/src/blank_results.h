#pragma once

#include <stepscope/analysis.h>
#include <stepscope/diff.h>

// Results with one blank row in each list. Their JSON tells the package which columns a list has
// when it is empty, so that `findings.to_pandas()["id"]` also works for a run with no findings.

namespace stepscope::python {

template <class... Lists>
void add_blank_row(Lists&... lists) {
  (lists.emplace_back(), ...);
}

inline Analysis blank_analysis() {
  Analysis all;
  add_blank_row(all.ranks, all.collectives, all.spread, all.findings, all.incidents);
  RankAnalysis& rank = all.ranks.front();
  add_blank_row(rank.steps, rank.slowest_steps, rank.mean_phases, rank.streams, rank.kernels,
                rank.launches, rank.copies, rank.sequences, rank.layers, rank.ranges, rank.lines,
                rank.memory, rank.loss);
  MemoryAnalysis& memory = rank.memory.front();
  memory.over_step = MemoryOverStep{};
  add_blank_row(memory.alive_at_peak, memory.steps, memory.by_layer, memory.by_line,
                memory.over_step->points);
  add_blank_row(rank.steps.front().phases);
  rank.critical_path = CriticalPath{};
  rank.work = WorkAnalysis{};
  add_blank_row(rank.critical_path->contributors, rank.work->operators);
  return all;
}

inline Diff blank_diff() {
  Diff all;
  add_blank_row(all.runs, all.comparisons);
  add_blank_row(all.comparisons.front().rows, all.comparisons.front().functions);
  return all;
}

}  // namespace stepscope::python
