#include "formats/json/array_scanner.h"

#include <algorithm>
#include <utility>

namespace stepscope::detail {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;
constexpr std::size_t kLookAhead = std::size_t{32} * 1024;

/// Whether `text` goes on with `marks`, with any white space before each.
bool goes_on_with(std::string_view text, std::string_view marks) {
  for (const char mark : marks) {
    text.remove_prefix(std::min(text.find_first_not_of(" \n\r\t"), text.size()));
    if (!text.starts_with(mark)) {
      return false;
    }
    text.remove_prefix(1);
  }
  return true;
}

std::int64_t occurrences(std::string_view text, std::string_view part) {
  std::int64_t count = 0;
  for (std::size_t at = text.find(part); at != kNowhere; at = text.find(part, at + 1)) {
    ++count;
  }
  return count;
}

/// Just after the last brace that looks like the end of an event. Parsing shows whether it is.
std::size_t end_of_last_event(std::string_view text) {
  for (std::size_t brace = text.rfind('}'); brace != kNowhere && brace > 0;
       brace = text.rfind('}', brace - 1)) {
    if (goes_on_with(text.substr(brace + 1), ",{\"")) {
      return brace + 1;
    }
  }
  return 0;
}

}  // namespace

Repair::Outcome take_value(TextWindow& window, std::string& json) {
  Repair repair = repair_json(window.text(), json);
  while (repair.outcome == Repair::Outcome::unfinished && window.extend()) {
    repair = repair_json(window.text(), json);
  }
  if (repair.outcome == Repair::Outcome::whole) {
    window.consume(repair.length);
  }
  return repair.outcome;
}

void ArrayScanner::scan_events(const EventSink& sink, bool strict) {
  EventParser parser;
  std::string batch;
  const TextSink parse_mended = [&](std::string_view json) {
    batch.assign("[").append(json).append("]").append(EventParser::kPadding, ' ');
    lost_ += parser.parse({batch.data(), json.size() + 2}, sink).closed ? 0 : 1;
  };
  while (at_element()) {
    window_->top_up();
    const std::uint64_t batch_end = window_->position() + end_of_last_event(window_->text());
    if (!strict && parse_batch(parser, sink)) {
      continue;
    }
    // Up to the same place, or a defect in every event would cost a batch each.
    for (bool first = true;
         (std::exchange(first, false) || window_->position() < batch_end) && at_element();) {
      take_element(parse_mended);
    }
  }
}

/// Puts brackets round the window's whole events, in place. False if any is left to be mended.
bool ArrayScanner::parse_batch(EventParser& parser, const EventSink& sink) {
  const std::size_t length = end_of_last_event(window_->text());
  if (length == 0) {
    return false;
  }
  char* text = window_->writable_text();
  text[-1] = '[';
  const char displaced = std::exchange(text[length], ']');
  const auto [offset, closed] = parser.parse({text - 1, length + 2}, sink);
  text[length] = displaced;
  window_->consume(std::min(offset - 1, length));
  closed_ = closed && offset - 1 <= length;  // By the file's bracket, and not by ours.
  return closed;
}

bool ArrayScanner::at_element() {
  if (!closed_ && window_->next_token() == ']') {
    window_->consume(1);
    closed_ = true;
  }
  return !closed_ && !window_->text().empty();
}

void ArrayScanner::take_element(const TextSink& sink) {
  const bool is_object = window_->text().starts_with('{');
  const bool is_value = is_object || window_->text().starts_with('[');
  const Repair::Outcome outcome = is_value ? take_value(*window_, json_) : Repair::Outcome::broken;
  if (outcome == Repair::Outcome::broken) {
    skip_broken_elements();
  } else if (outcome == Repair::Outcome::unfinished) {
    ++lost_;
    window_->consume(window_->text().size());  // The file ends inside it.
  } else {
    sink(is_object ? std::string_view(json_) : "{}");  // Which its reader counts as lost.
  }
}

/// Quotes cannot be trusted in a broken element, and its name may itself hold JSON. So this stops
/// only before a whole element, or at a bracket that no element follows.
void ArrayScanner::skip_broken_elements() {
  std::int64_t markers = 0;
  const auto consume = [&](std::size_t count) {
    markers += occurrences(window_->text().substr(0, count), marker_);
    window_->consume(count);
  };
  consume(1);
  for (bool has_more = true; has_more || !window_->text().empty();) {
    const std::string_view text = window_->text();
    const std::size_t brace = std::min(text.find('}'), text.size());
    if (has_more && text.size() - brace < kLookAhead) {
      consume(brace);
      has_more = window_->extend();
      continue;
    }
    consume(std::min(brace + 1, text.size()));
    if (resumes_at(window_->text().substr(0, kLookAhead))) {
      break;
    }
  }
  lost_ += std::max<std::int64_t>(markers, 1);
}

bool ArrayScanner::resumes_at(std::string_view text) {
  if (goes_on_with(text, ",{\"")) {
    const Repair::Outcome outcome = repair_json(text.substr(text.find('{')), json_).outcome;
    return outcome == Repair::Outcome::unfinished ||
           (outcome == Repair::Outcome::whole && json_.find(marker_) != kNowhere);
  }
  const bool ends_file = text.find_first_not_of(std::string_view(",]} \n\r\t\0", 8)) == kNowhere;
  return ends_file ? text.find(']') != kNowhere
                   : (goes_on_with(text, "],\"") || goes_on_with(text, ",],\"")) &&
                         text.find(marker_) == kNowhere;
}

}  // namespace stepscope::detail
