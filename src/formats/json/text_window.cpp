#include "formats/json/text_window.h"

#include <algorithm>
#include <cstring>

#include "formats/json/refusal.h"

namespace stepscope::detail {

TextWindow::TextWindow(ByteSource& source, std::size_t size)
    : source_(&source), storage_(1 + size + kPadding), usual_size_(size) {}

bool TextWindow::extend() {
  if (ended_) {
    return false;
  }
  const std::size_t kept = end_ - begin_;
  if (kept >= kLargestValue) {
    throw Refusal("a single event or top-level value is larger than the limit of " +
                  std::to_string(kLargestValue / kMiB) + " MiB");
  }
  std::memmove(&storage_[1], &storage_[begin_], kept);
  begin_ = 1;
  end_ = 1 + kept;
  // Doubling keeps it linear to scan a long value again each time.
  const std::size_t goal =
      1 + std::min<std::size_t>(std::max(usual_size_, 2 * kept), kLargestValue);
  storage_.resize(std::max(storage_.size(), goal + kPadding));
  while (end_ < goal && !ended_) {
    // It may run into the padding: a decoder needs room for a whole character.
    const std::size_t count = source_->read({&storage_[end_], goal - end_ + 4});
    end_ += count;
    ended_ = count == 0;
  }
  return end_ - begin_ > kept;
}

void TextWindow::top_up() {
  if (text().size() < usual_size_ / 2) {
    extend();
  }
}

char TextWindow::next_token() {
  do {
    while (begin_ < end_ && (is_json_space(storage_[begin_]) || storage_[begin_] == ',')) {
      consume(1);
    }
  } while (begin_ == end_ && extend());
  return begin_ < end_ ? storage_[begin_] : '\0';
}

}  // namespace stepscope::detail
