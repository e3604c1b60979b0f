#pragma once

#include <stepscope/export.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "flight/flight_file.h"
#include "model/key_words.h"

namespace stepscope::detail {

/// The names in a flight file, shared by its threads. A thread comes here for one it has not met.
///
/// When the names are full, the ring gives up its oldest records, and new names take the places of
/// those that no record has. Age is counted in generations: one passes with each eighth of the room
/// that new names ask for.
class STEPSCOPE_API FlightNames {
 public:
  /// The label of every range whose name found no room.
  static constexpr std::uint32_t kOverflow = 0;

  /// Shapes and users' ranges have no bound, so they may not take the room of operators' names.
  enum class Room : std::uint8_t { shared, reserved };

  /// Drops the records from before a generation. Returns, by label, whether the ring still has it.
  using DropRecords = std::function<std::vector<bool>(std::uint64_t generation)>;

  FlightNames(const FlightFile& file, std::vector<std::string> type_names,
              DropRecords drop_records);

  /// When it changes, a thread must ask again for each label, which shows that it is still in use.
  [[nodiscard]] const std::atomic<std::uint64_t>& generation() const { return generation_; }

  std::optional<std::uint32_t> find(std::uint64_t hash);
  /// None if there is no room.
  std::optional<std::uint32_t> add(std::uint64_t hash, Words key, Room room);

 private:
  struct Name {
    std::uint32_t label = 0;
    std::uint32_t bytes = 0;
    std::uint64_t used_in = 0;  ///< A generation.
  };

  [[nodiscard]] bool has_room(std::size_t bytes, Room room) const;
  std::uint32_t write(const std::string& line);
  void free_old_names();
  void add_gap(std::size_t start, std::size_t end);

  FlightHeader* header_;
  char* text_;
  std::vector<std::string> type_names_;
  DropRecords drop_records_;
  std::atomic<std::uint64_t> generation_{0};

  std::mutex mutex_;                               ///< Taken before the ring's.
  std::unordered_map<std::uint64_t, Name> names_;  ///< By hash.
  std::multimap<std::size_t, std::size_t> gaps_;   ///< Where each starts, by its size.
  std::size_t free_bytes_ = 0;
  std::size_t written_until_ = 0;
  std::size_t overflow_bytes_ = 0;  ///< Of the first line, which is never freed.
  std::uint64_t asked_bytes_ = 0;
  std::uint64_t freed_in_ = 0;  ///< A generation.
};

}  // namespace stepscope::detail
