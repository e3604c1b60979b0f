#pragma once

#include <cstdint>
#include <memory>

#include "capture/recorder/thread_set.h"

// The profiler's RecordFunction observer, of which a process has one.

namespace stepscope::detail {

class ParameterMap;

struct ObserverSettings {
  bool with_shapes = false;
  bool counts_work = false;
  bool records_values = false;
  bool finds_owners = false;
  bool finds_sites = false;
  bool finds_optimizer_state = false;  ///< See `WrittenTensors`.
  std::shared_ptr<const ParameterMap> parameters{};
  bool tells_cupti = false;
  std::shared_ptr<const LayerNames> nvtx_layers{};  ///< Null: no NVTX ranges.

  bool operator==(const ObserverSettings&) const = default;
};

/// While observing, every thread's ranges go to its log among `threads`. Null detaches them.
void attach_observer(std::shared_ptr<ThreadSet> threads);

/// It takes effect at once, also while observing. Calls of these two must not overlap.
void configure_observer(const ObserverSettings& settings);
void set_observing(bool observing);

/// The calling thread's log, or null if nothing is attached.
std::shared_ptr<ThreadLog> observed_thread();

// As `ThreadLog::add_allocation` and `add_notes`, for the calling thread.
void observe_allocation(const void* address, std::int64_t bytes);
void observe_note(const NotedBlock& note);

/// Says which layer the calling thread is in.
void set_observed_layer(LayerId layer);

/// The time that observing adds to one operator in a tight loop, measured on first use.
double least_cost_per_range_ns(bool with_shapes);

}  // namespace stepscope::detail
