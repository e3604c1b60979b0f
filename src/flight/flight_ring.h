#pragma once

#include <stepscope/export.h>

#include <atomic>
#include <bitset>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "flight/flight_file.h"
#include "flight/flight_names.h"
#include "model/worker_status.h"

namespace stepscope::detail {

/// Hands out a flight file's slots and chunks to threads. It trusts nothing that it reads back from
/// the file, which another process may change.
class STEPSCOPE_API FlightRing {
 public:
  FlightRing(const FlightFileOptions& options, std::vector<std::string> type_names);

  FlightFile& file() { return file_; }
  FlightNames& names() { return names_; }
  void note_alive(std::int64_t now_ns);
  void note_position(FlightPosition position) {
    std::atomic_ref(header().position).store(position.packed(), std::memory_order_relaxed);
  }
  void note_rank(std::int64_t rank, std::int64_t world_size);
  void note_finished() { header().has_finished = 1; }
  /// Keeps it for a reader who comes after the process has died.
  void note_latest_stack(ThreadStack thread);
  [[nodiscard]] FlightCollectives& collectives() const {
    return *file_.at<FlightCollectives>(chunk_at(file_.chunk_count(), file_.chunk_count()));
  }
  void note_dropped_device_records(std::int64_t total) { header().dropped_device_records = total; }

  /// None, and counted, if there are too many threads.
  std::optional<std::size_t> take_slot(const FlightThreadName& thread);
  void free_slot(std::size_t slot);
  [[nodiscard]] FlightSlot& slot(std::size_t index) const {
    return file_.at<FlightSlot>(kFlightSlotsAt)[index];
  }

  /// The oldest that no thread is filling. A thread with a slot may fill one at a time.
  std::size_t take_chunk(const FlightThreadName& thread);
  void close_chunk(std::size_t chunk, std::int64_t last_end_ns);
  [[nodiscard]] ChunkHeading& heading(std::size_t chunk) const {
    return file_.at<ChunkHeading>(kChunkHeadingsAt)[chunk];
  }
  [[nodiscard]] FlightRecord* records(std::size_t chunk) const {
    return file_.at<FlightRecord>(chunk_at(chunk, file_.chunk_count()));
  }

 private:
  [[nodiscard]] FlightHeader& header() const { return *file_.at<FlightHeader>(0); }
  /// As `FlightNames::DropRecords`.
  std::vector<bool> drop_records_before(std::uint64_t generation);

  FlightFile file_;
  FlightNames names_;
  std::mutex mutex_;
  std::bitset<kFlightSlots> slot_is_taken_;
  std::vector<bool> chunk_is_open_;
  std::vector<std::uint64_t> chunk_closed_in_;  ///< A generation of the names.
  std::uint64_t tickets_ = 0;
};

}  // namespace stepscope::detail
