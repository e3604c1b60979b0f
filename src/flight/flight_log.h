#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/output_file.h"
#include "flight/flight_sample.h"
#include "formats/flight/snapshot.h"
#include "model/profile_data.h"
#include "run_folder/runs.h"

namespace stepscope::detail {

inline constexpr const char* kLacksOperatorsWarning =
    "some of these steps have no operators, or only those from when the step was overdue; for all, "
    "give a FlightRecorderHook operators = \"always\", or stepscope run --every-step";

struct FlightEvent {
  const Key* key = nullptr;
  std::int64_t start_ns = 0;
  std::int64_t end_ns = 0;
  std::int64_t step = -1;  ///< Only a step has one.
  bool is_open = false;    ///< It was running where the log ends, and is cut there.
  bool is_async = false;
  bool lacks_operators = false;  ///< A step of which the ring has only some operators, or none.
  std::int64_t correlation = 0;  ///< Ties device work to its launch.

  [[nodiscard]] std::int64_t time_ns() const { return end_ns - start_ns; }
};

struct FlightTrack {
  std::shared_ptr<const ThreadInfo> thread{};
  std::vector<FlightEvent> events{};  ///< In order of start, the outer first.
};

struct FlightStep {
  FlightEvent event{};
  std::int64_t thread = 0;
};

/// The last steps of a flight file.
struct FlightLog {
  RunInfo run{};
  bool is_live = false;
  std::map<std::int64_t, FlightTrack> threads{};  ///< Streams too, as `track_of` has them.
  std::vector<FlightStep> steps{};      ///< In order. Only the last may have lost its first events.
  std::vector<FlightSample> samples{};  ///< In order.
  Losses losses{};
  std::vector<std::string> warnings{};
  std::shared_ptr<std::deque<Key>> keys = std::make_shared<std::deque<Key>>();

  /// False if any step lacks some of its operators, so that steps cannot be compared by them.
  [[nodiscard]] bool has_all_operators() const {
    return std::ranges::none_of(steps,
                                [](const FlightStep& step) { return step.event.lacks_operators; });
  }
  [[nodiscard]] std::int64_t last_step() const {
    return steps.empty() ? 0 : steps.back().event.step;
  }
};

FlightLog decode_flight(const FlightSnapshot& snapshot);

/// The log of a live process ends now. Throws as `load` does.
FlightLog read_flight(const std::filesystem::path& path, const FlightWindow& window = {});

/// Gzipped if the name ends in ".gz". Its folder is made if missing.
void write_flight_trace(const std::filesystem::path& path, const FlightLog& log,
                        const Metadata& metadata = {}, bool keeps_disk_reserve = false);

}  // namespace stepscope::detail
