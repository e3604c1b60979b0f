#include "analysis/render/memory_text.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "model/memory_use.h"
#include "model/roles.h"
#include "tables/grid_builder.h"
#include "tables/memory_words.h"

namespace stepscope::detail {
namespace {

std::string memory_title(const MemoryAnalysis& memory) {
  return memory.device ? "Memory of device " + std::to_string(*memory.device) : "Host memory";
}

/// " in step 1 (backward)", or nothing.
std::string place_of_peak(const MemoryAnalysis& memory) {
  if (!memory.peak_step) {
    return "";
  }
  std::string place = " in step " + std::to_string(*memory.peak_step);
  if (memory.over_step && !memory.over_step->points.empty()) {
    const std::string& phase =
        std::ranges::max_element(memory.over_step->points, {}, &MemoryByKind::total)->phase;
    place += phase.empty() || phase == kRemainderName ? "" : " (" + printable(phase) + ")";
  }
  return place;
}

template <class Row>
GridBuilder<Row>& add_kinds(GridBuilder<Row>& grid, const std::vector<Row>& rows) {
  grid.figure("Total", &Row::total, format_bytes);
  for (const MemoryKind kind : kMemoryKinds) {
    const auto bytes = [kind](const Row& row) {
      return row[kind] > 0 ? std::optional(row[kind]) : std::nullopt;
    };
    if (std::ranges::any_of(rows, [&](const Row& row) { return bytes(row).has_value(); })) {
      grid.figure(capitalised(spoken_kind(kind)).c_str(), bytes, format_bytes, 1);
    }
  }
  return grid;
}

Grid memory_by_layer_grid(const MemoryAnalysis& memory, const Listing& listing) {
  GridBuilder grid(listing.first(memory.by_layer));
  grid.path("Layer", &MemoryOfLayer::layer);
  return add_kinds(grid, memory.by_layer).finish(listing.omission(memory.by_layer.size()));
}

Grid memory_by_line_grid(const MemoryAnalysis& memory, const Listing& listing) {
  GridBuilder grid(listing.first(memory.by_line));
  grid.path("Line", [](const MemoryOfLine& row) { return row.location.to_text(); });
  return add_kinds(grid, memory.by_line).finish(listing.omission(memory.by_line.size()));
}

/// Empty unless a good part of the peak has no line.
std::string missing_lines_note(const MemoryAnalysis& memory) {
  std::int64_t rest = memory.peak_bytes;
  for (const MemoryOfLine& row : memory.by_line) {
    rest -= row.total();
  }
  if (rest <= memory.peak_bytes / 20 || memory.by_line.size() == kMostMemoryRows) {
    return "";
  }
  return format_bytes(rest) +
         " of the peak has no line. A block has one if it was allocated while operators were "
         "recorded. Without with_stack, it must also be a host block of " +
         format_bytes(kSmallestBlockWithLine) + " or more, under the native engine.";
}

Grid alive_at_peak_grid(const MemoryAnalysis& memory, const Listing& listing) {
  using Row = HeldMemory;
  const std::vector<Row>& rows = memory.alive_at_peak;
  GridBuilder grid(listing.first(rows));
  grid.text("Made by", &Row::op)
      .figure("Size", &Row::bytes, format_bytes)
      .count("Blocks", &Row::blocks, 4)
      .text("Kind", [](const Row& row) { return spoken_kind(row.kind); }, 1);
  if (std::ranges::any_of(rows, [](const Row& row) { return !row.layer.empty(); })) {
    grid.text("Layer", &Row::layer, 2);
  }
  return grid.text(
                 "Input shapes", [](const Row& row) { return format_item(row.input_shapes); }, 3)
      .finish(listing.omission(rows.size()));
}

/// The last steps.
Grid step_memory_grid(const MemoryAnalysis& memory, const Listing& listing) {
  using Row = StepMemory;
  std::vector<std::string> footer = listing.omission(memory.steps.size());
  if (memory.growth_bytes_per_step) {
    footer.push_back("Growth: " + format_bytes(std::llround(*memory.growth_bytes_per_step)) +
                     " a step");
  }
  return GridBuilder(std::span(memory.steps).last(listing.first(memory.steps).size()))
      .count("Step", &Row::step)
      .figure("Allocated", &Row::allocated_bytes, format_bytes, 1)
      .figure("Freed", &Row::freed_bytes, format_bytes, 3)
      .figure("Net", &Row::net_bytes, format_bytes, 2)
      .figure("Peak", &Row::peak_bytes, format_bytes)
      .figure("Alive after", &Row::live_bytes, format_bytes)
      .finish(std::move(footer));
}

}  // namespace

std::string peak_memory_line(const MemoryAnalysis& memory) {
  if (memory.peak_bytes <= 0) {
    return "";
  }
  return memory_title(memory) + " peaked at " + format_bytes(memory.peak_bytes) +
         place_of_peak(memory) + ": " + spoken_kinds(memory.at_peak) + '.' +
         (memory.covered_steps ? " That covers " + spoken_cover(*memory.covered_steps) + '.' : "");
}

std::string memory_text(const MemoryAnalysis& memory, const Listing& listing) {
  std::string text;
  const auto paragraph = [&](const std::string& words) {
    text += words.empty() ? "" : wrapped(words, listing.width) + '\n';
  };
  const auto table = [&](const std::string& subject, Grid grid) {
    if (grid.row_count() > 1) {
      text += wrapped(memory_title(memory) + subject, listing.width) +
              text_of(std::move(grid), listing.width) + '\n';
    }
  };
  paragraph(peak_memory_line(memory));
  table(" at the peak, by layer", memory_by_layer_grid(memory, listing));
  table(" at the peak, by the line that allocated it", memory_by_line_grid(memory, listing));
  paragraph(missing_lines_note(memory));
  table(", alive at the peak of " + format_bytes(memory.peak_bytes),
        alive_at_peak_grid(memory, listing));
  table(", by step", step_memory_grid(memory, listing));
  return text;
}

}  // namespace stepscope::detail
