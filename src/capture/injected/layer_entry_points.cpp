#include "capture/injected/layer_entry_points.h"

#include <stepscope/profiler.h>

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <span>

#include "base/run_protocol.h"
#include "capture/injected/process_run.h"

namespace stepscope::injected {
namespace {

void with_profiler(const std::function<void(Profiler&)>& action) noexcept {
  attempt(own_process(), [&](InjectedRun& run) { run.with_profiler(action); });
}

}  // namespace
}  // namespace stepscope::injected

int stepscope_injected_layer_state() {
  using namespace stepscope::injected;
  if (own_process() == nullptr) {
    return std::getenv(kRequestVariable) != nullptr || std::getenv(kMarkerVariable) != nullptr ? 3
                                                                                               : 0;
  }
  int state = 0;
  if (!own_process()->run.is_recording()) [[likely]] {
    return state;
  }
  with_profiler([&state](const stepscope::Profiler& profiler) {
    if (profiler.is_recording()) {
      state = profiler.is_watching() ? 2 : 1;
    }
  });
  return state;
}

void stepscope_injected_watch(const char* name, const StepscopeLayer* layers, std::size_t count,
                              std::uint32_t* ids) {
  stepscope::injected::with_profiler([&](stepscope::Profiler& profiler) {
    stepscope::ModelOutline model{.name = name};
    for (const StepscopeLayer& layer : std::span(layers, count)) {
      model.layers.push_back(
          {.path = layer.path,
           .type = layer.type,
           .parameters = {layer.parameters, layer.parameters + layer.parameter_count},
           .buffers = {layer.buffers, layer.buffers + layer.buffer_count}});
    }
    std::ranges::copy(profiler.watch_outline(model), ids);
  });
}

void stepscope_injected_enter_layer(std::uint32_t layer) {
  stepscope::Profiler::enter_layer(layer);
}
