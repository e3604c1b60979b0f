#include "model/device_tasks.h"

#include <algorithm>
#include <cctype>
#include <initializer_list>
#include <string>
#include <vector>

namespace stepscope::detail {
namespace {

using TaskWords = std::vector<std::string>;
using Vocabulary = std::initializer_list<std::string_view>;

/// {"event", "wait"} from "EVENT_WAIT", "EventWait" or "event-wait.3".
TaskWords words_of_task(std::string_view name) {
  TaskWords words;
  unsigned char before = ' ';
  for (const unsigned char letter : name) {
    if (std::isalpha(letter) != 0 || (std::isdigit(letter) != 0 && std::isalnum(before) != 0)) {
      if (std::isalnum(before) == 0 || (std::isupper(letter) != 0 && std::islower(before) != 0)) {
        words.emplace_back();
      }
      words.back() += static_cast<char>(std::tolower(letter));
      before = letter;
    } else {
      before = ' ';
    }
  }
  return words;
}

bool is_among(std::string_view word, Vocabulary vocabulary) {
  return std::ranges::find(vocabulary, word) != vocabulary.end();
}

bool has_word(const TaskWords& words, Vocabulary vocabulary) {
  return std::ranges::any_of(words, [&](const auto& word) { return is_among(word, vocabulary); });
}

bool has_only_control_words(const TaskWords& words) {
  return std::ranges::all_of(words, [](const std::string& word) {
    return is_among(
        word, {"and", "barrier", "capture", "event", "execute", "mem", "model", "notify", "record",
               "reset", "sqe", "stream", "sync", "synchronize", "value", "wait", "write"});
  });
}

}  // namespace

std::optional<RangeKind> kind_of_task(std::string_view name) {
  const TaskWords words = words_of_task(name);
  if (words.empty() || has_word(words, {"kernel"})) {
    return RangeKind::kernel;
  }
  if (has_word(words, {"wait"}) || has_only_control_words(words)) {
    return std::nullopt;
  }
  if (has_word(words, {"memset"})) {
    return RangeKind::fill;
  }
  const bool is_transfer = has_word(words, {"memcpy", "dma", "sdma"}) ||
                           is_among(words.front(), {"copy", "infeed", "outfeed"});
  return is_transfer ? RangeKind::copy : RangeKind::kernel;
}

std::optional<RangeKind> kind_of_kernel(std::string_view name) {
  const TaskWords words = words_of_task(name);
  if (words.empty() || has_word(words, {"kernel"})) {
    return RangeKind::kernel;
  }
  if (words.size() > 1 && has_only_control_words(words)) {
    return std::nullopt;
  }
  // A program's own "memcpy_rows" or "MemsetTile(float*)" is a kernel like any other.
  const bool is_capitals =
      std::ranges::none_of(name, [](unsigned char letter) { return std::islower(letter) != 0; });
  const bool stands_alone = name.substr(0, name.find(' ')).size() == words.front().size();
  if (!is_capitals && !stands_alone) {
    return RangeKind::kernel;
  }
  if (words.front() == "memset") {
    return RangeKind::fill;
  }
  return is_among(words.front(), {"memcpy", "dma", "sdma"}) ? RangeKind::copy : RangeKind::kernel;
}

}  // namespace stepscope::detail
