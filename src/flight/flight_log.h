#pragma once

#include <cstdint>
#include <deque>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/output_file.h"
#include "formats/flight/snapshot.h"
#include "model/profile_data.h"
#include "run_folder/runs.h"

namespace stepscope::detail {

struct FlightEvent {
  const Key* key = nullptr;
  std::int64_t start_ns = 0;
  std::int64_t end_ns = 0;
  std::int64_t step = -1;  ///< Only a step has one.
  bool is_open = false;    ///< It was running where the log ends, and is cut there.
  bool is_async = false;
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
  std::vector<FlightStep> steps{};  ///< In order. Only the last may have lost its first events.
  Losses losses{};
  std::vector<std::string> warnings{};
  std::shared_ptr<std::deque<Key>> keys = std::make_shared<std::deque<Key>>();

  [[nodiscard]] std::int64_t last_step() const {
    return steps.empty() ? 0 : steps.back().event.step;
  }
};

FlightLog decode_flight(const FlightSnapshot& snapshot);

/// Throws as `load` does.
FlightLog read_flight(const std::filesystem::path& path, const FlightWindow& window = {});

/// Gzipped if the name ends in ".gz". Its folder is made if missing.
void write_flight_trace(const std::filesystem::path& path, const FlightLog& log,
                        const Metadata& metadata = {}, bool keeps_disk_reserve = false);

}  // namespace stepscope::detail
