#pragma once

#include <array>
#include <cstddef>
#include <future>
#include <string>
#include <vector>

#include "formats/json/event_parser.h"

namespace stepscope::detail {

/// Passes events on in order but on another thread, so that parsing goes on meanwhile. The sink's
/// exception comes out of a later call.
class EventRelay {
 public:
  explicit EventRelay(EventSink sink);

  void add(const RawEvent& event);
  /// Returns once the sink has had every event.
  void finish();

 private:
  struct Extent {
    std::size_t members = 0;
    std::size_t arguments = 0;
    bool has_arguments = false;
  };

  /// The members point into `text`, which never outgrows its capacity.
  struct alignas(64) Batch {
    std::string text;
    std::vector<Member> members;
    std::vector<Extent> events;
  };

  void hand_over();
  void deliver(Batch& batch) const;

  EventSink sink_;
  /// A small file, or a process with one core, gains nothing from a thread.
  std::size_t direct_events_left_;
  std::array<Batch, 2> batches_;
  std::size_t filling_ = 0;
  std::future<void> delivery_;  // Last, so that it is waited for first.
};

}  // namespace stepscope::detail
