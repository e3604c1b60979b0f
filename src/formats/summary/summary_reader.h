#pragma once

#include <map>
#include <memory>
#include <vector>

#include "formats/json/json_value.h"
#include "formats/recorded_file.h"

namespace stepscope::detail {

/// Takes a summary's entries as they stream by. The heading may come before or after them.
class SummaryReader {
 public:
  explicit SummaryReader(KeyPool& keys) : keys_(&keys) {}

  void add_entry(const std::vector<Member>& members);
  void add_entry(const JsonValue& entry);
  [[nodiscard]] std::int64_t whole_entries() const { return std::ssize(entries_); }
  [[nodiscard]] std::int64_t broken_entries() const { return broken_; }

  RecordedFile finish(const Metadata& members);

 private:
  KeyPool* keys_;
  std::string key_text_;
  std::vector<StatisticsEntry> entries_;
  std::map<std::int64_t, std::shared_ptr<ThreadInfo>> threads_;
  std::int64_t broken_ = 0;
  double total_ns_ = 0;
};

}  // namespace stepscope::detail
