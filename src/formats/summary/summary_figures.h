#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "formats/json/event_parser.h"
#include "model/profile_data.h"

namespace stepscope::detail {

/// The numbers of a summary's entry, read straight from their text: a large job has millions.
class SummaryFigures {
 public:
  explicit SummaryFigures(const std::vector<Member>& members) : members_(&members) {}

  /// False for the members that make an entry's key.
  static bool is_figure(std::string_view key);

  [[nodiscard]] std::int64_t integer(std::string_view key, std::int64_t fallback = 0) const;
  [[nodiscard]] std::int64_t bytes(std::string_view key) const;
  [[nodiscard]] StepRange steps() const;
  /// Nothing unless the figures agree with each other, as those that we write do.
  [[nodiscard]] std::optional<Statistics> statistics(bool has_self_time) const;

 private:
  [[nodiscard]] std::string_view text(std::string_view key) const;

  const std::vector<Member>* members_;
};

inline constexpr std::int64_t kMostSummaryBytes = std::int64_t{1} << 54U;

}  // namespace stepscope::detail
