#include "formats/trace/event_relay.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "base/parallel.h"

namespace stepscope::detail {
namespace {

constexpr std::size_t kDirectEvents = 2000;
constexpr std::size_t kBatchBytes = std::size_t{256} * 1024;

/// From its first key to the end of its last value. It must have a member.
std::string_view text_of(const RawEvent& event) {
  const std::vector<Member>& arguments = event.arguments.empty() ? event.members : event.arguments;
  return {std::min(event.members.front().key.begin(), arguments.front().key.begin()),
          std::max(event.members.back().value.end(), arguments.back().value.end())};
}

}  // namespace

EventRelay::EventRelay(EventSink sink)
    : sink_(std::move(sink)),
      direct_events_left_(worker_count_for(2) == 2 ? kDirectEvents : SIZE_MAX) {}

void EventRelay::add(const RawEvent& event) {
  if (direct_events_left_ > 0) {
    --direct_events_left_;
    sink_(event);
    return;
  }
  const std::string_view text = event.members.empty() ? std::string_view() : text_of(event);
  if (batches_[filling_].text.size() + text.size() >= batches_[filling_].text.capacity()) {
    hand_over();
    batches_[filling_].text.reserve(std::max(kBatchBytes, text.size() + 1));
  }
  Batch& batch = batches_[filling_];
  const char* copy = batch.text.data() + batch.text.size();
  batch.text += text;
  if (text.empty()) {
    batch.text += ' ';  // So that a batch of empty events fills too.
    batch.events.emplace_back();
    return;
  }
  const auto moved = [&](std::string_view part) {
    return std::string_view(copy + (part.data() - text.data()), part.size());
  };
  for (const std::vector<Member>* members : {&event.members, &event.arguments}) {
    for (const Member& member : *members) {
      batch.members.push_back({.key = moved(member.key), .value = moved(member.value)});
    }
  }
  batch.events.push_back({.members = event.members.size(),
                          .arguments = event.arguments.size(),
                          .has_arguments = event.has_arguments});
}

void EventRelay::finish() {
  if (delivery_.valid()) {
    delivery_.get();
  }
  deliver(batches_[filling_]);
}

void EventRelay::hand_over() {
  if (delivery_.valid()) {
    delivery_.get();
  }
  delivery_ =
      std::async(std::launch::async, [this, &batch = batches_[filling_]] { deliver(batch); });
  filling_ = 1 - filling_;
}

void EventRelay::deliver(Batch& batch) const {
  RawEvent event;
  auto next = batch.members.begin();
  const auto take = [&](std::vector<Member>& members, std::size_t count) {
    const auto first = std::exchange(next, next + static_cast<std::ptrdiff_t>(count));
    members.assign(first, next);
  };
  for (const Extent& extent : batch.events) {
    take(event.members, extent.members);
    take(event.arguments, extent.arguments);
    event.has_arguments = extent.has_arguments;
    sink_(event);
  }
  batch.text.clear();
  batch.members.clear();
  batch.events.clear();
}

}  // namespace stepscope::detail
