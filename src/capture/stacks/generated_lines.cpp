#include "capture/stacks/generated_lines.h"

#include <deque>
#include <map>
#include <mutex>
#include <utility>

#include "capture/stacks/stack_locks.h"

namespace stepscope::detail {
namespace {

/// Under `code_mutex`.
struct GeneratedLines {
  using Table = std::map<std::pair<std::string, std::int64_t>, GeneratedLine>;

  Table lines;
  std::deque<Table::iterator> oldest_first;
};

GeneratedLines& generated_lines() {
  static GeneratedLines& all = *new GeneratedLines;  // Never destroyed: it is used during exit.
  return all;
}

}  // namespace

void add_generated_line(const std::string& file, std::int64_t line, GeneratedLine meaning) {
  if (!can_use_stacks()) {
    return;
  }
  const std::scoped_lock lock(code_mutex());
  GeneratedLines& all = generated_lines();
  if (const auto [place, is_new] = all.lines.insert_or_assign({file, line}, std::move(meaning));
      is_new) {
    all.oldest_first.push_back(place);
  }
  if (constexpr std::size_t kMostLines = 20'000; all.oldest_first.size() > kMostLines) {
    all.lines.erase(all.oldest_first.front());
    all.oldest_first.pop_front();
  }
}

std::vector<Frame> with_traced_frames(Frame frame) {
  GeneratedLine meaning;
  if (is_inductors_file(frame.location.file) && can_use_stacks()) {
    const std::scoped_lock lock(code_mutex());
    const GeneratedLines::Table& lines = generated_lines().lines;
    if (const auto found = lines.find({frame.location.file, frame.location.line});
        found != lines.end()) {
      meaning = found->second;
    }
  }
  // torch's frame comes after the user's, so that its time is not taken for the user's own code.
  std::vector<Frame> frames = std::move(meaning.traced);
  frames.push_back(std::move(frame));
  if (!meaning.kernel.empty()) {
    frames.push_back({.location = {.function = std::move(meaning.kernel)}, .origin = Origin::op});
  }
  return frames;
}

}  // namespace stepscope::detail
