#include "model/memory_use.h"

#include <utility>

namespace stepscope::detail {

MemoryAnalysis MemoryUse::with_lines() const {
  MemoryAnalysis analysis(static_cast<const MemoryAnalysis&>(*this));
  for (const MemoryOfSite& row : by_site) {
    if (const std::optional<Location>& line = row.site->get().location) {
      analysis.by_line.push_back({static_cast<const MemoryByKind&>(row), *line});
    }
  }
  analysis.by_line = largest_memory_rows(analysis.by_line, &MemoryOfLine::location);
  return analysis;
}

void add_memory(std::vector<MemoryUse>& devices, const MemoryUse& more) {
  const auto sum = std::ranges::find(devices, more.device, &MemoryUse::device);
  if (sum == devices.end()) {
    devices.push_back(more);
    return;
  }
  // Each session counts live bytes from its own start, so their steps cannot be compared.
  std::vector<StepMemory> steps = more.steps.empty() ? sum->steps : more.steps;
  std::map<std::string, LayerMemory> layers = sum->layers;
  for (const auto& [name, memory] : more.layers) {
    LayerMemory& layer = layers[name];
    layer.live_bytes += memory.live_bytes;
    layer.peak_bytes = std::max(layer.peak_bytes, memory.peak_bytes);
  }
  // The higher peak stands, since the two were not alive together.
  if (more.peak_bytes > sum->peak_bytes) {
    *sum = more;
  }
  sum->steps = std::move(steps);
  sum->layers = std::move(layers);
}

}  // namespace stepscope::detail
