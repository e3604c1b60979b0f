#include "capture/samples/thread_labels.h"

#include <ankerl/unordered_dense.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <memory>
#include <string>

#include "model/roles.h"

#include "model/samples.h"

namespace stepscope::detail {
namespace {

constexpr std::size_t kLabelSlots = 4096;
constexpr int kMostLabels = 2000;
constexpr Label kOtherLabel = kLabelSlots + 1;
constexpr Label kGcLabel = kLabelSlots + 2;

constinit std::array<std::atomic<const std::string*>, kLabelSlots> label_names{};
constinit std::atomic<int> label_count{0};
constinit std::atomic<pid_t> gc_thread{0};
constinit thread_local pid_t cached_thread_id = 0;

struct OpenRanges {
  pid_t thread;
  Label innermost;
  std::uint16_t count;
};

/// Two threads that share a slot take it from each other, and then only lose a label.
struct alignas(64) ThreadSlot {
  std::atomic<OpenRanges> ranges{};
};
constinit std::array<ThreadSlot, 1024> thread_slots{};

std::atomic<OpenRanges>& ranges_of(pid_t thread) {
  return thread_slots[static_cast<std::size_t>(thread) % thread_slots.size()].ranges;
}

/// The rules for samples go by these, so no number of the program's own names may crowd them out.
bool is_own_name(std::string_view name) {
  return name == kCompilationName || name == kValidationName || name == kCheckpointPhase ||
         phase_named(name) != Phase::none;
}

[[gnu::constructor]] void forget_thread_id_after_fork() {
  pthread_atfork(nullptr, nullptr, [] { cached_thread_id = 0; });
}

}  // namespace

Label label_for(std::string_view name) {
  constexpr std::size_t kLongest = 200;
  name = name.substr(0, kLongest);
  for (std::size_t slot = ankerl::unordered_dense::hash<std::string_view>()(name) % kLabelSlots;;
       slot = (slot + 1) % kLabelSlots) {
    const std::string* known = label_names[slot].load(std::memory_order_acquire);
    if (known == nullptr) {
      if (label_count >= kMostLabels && !is_own_name(name)) {
        return kOtherLabel;
      }
      auto made = std::make_unique<std::string>(name);
      if (label_names[slot].compare_exchange_strong(known, made.get())) {
        ++label_count;
        known = made.release();
      }
    }
    if (*known == name) {
      return static_cast<Label>(slot + 1);
    }
  }
}

std::string_view name_of_label(Label label) {
  if (label == kGcLabel) {
    return kGcRange;
  }
  if (label == 0 || label == kOtherLabel) {
    return label == 0 ? "" : "(other names)";
  }
  return *label_names[label - 1U].load(std::memory_order_acquire);
}

pid_t own_thread_id() {
  if (cached_thread_id == 0) [[unlikely]] {
    cached_thread_id = static_cast<pid_t>(::syscall(SYS_gettid));
  }
  return cached_thread_id;
}

LabelledRange::LabelledRange(Label label) : own_(label) {
  std::atomic<OpenRanges>& slot = ranges_of(thread_);
  OpenRanges open = slot.load(std::memory_order_relaxed);
  open = open.thread == thread_ ? open : OpenRanges{};
  outer_ = open.innermost;
  slot.store({.thread = thread_, .innermost = own_, .count = ++open.count},
             std::memory_order_release);
}

LabelledRange::~LabelledRange() {
  std::atomic<OpenRanges>& slot = ranges_of(thread_);
  if (OpenRanges open = slot.load(std::memory_order_acquire);
      open.thread == thread_ && open.count > 0) {
    open.innermost = open.innermost == own_ ? outer_ : open.innermost;
    open.innermost = --open.count > 0 ? open.innermost : Label{0};
    slot.store(open, std::memory_order_release);
  }
}

void set_collecting_thread(pid_t thread) {
  gc_thread = thread;
}

pid_t collecting_thread() {
  return gc_thread;
}

Label range_of_thread(pid_t thread) {
  if (thread == gc_thread) {
    return kGcLabel;
  }
  const OpenRanges open = ranges_of(thread).load(std::memory_order_acquire);
  return open.thread == thread ? open.innermost : Label{0};
}

}  // namespace stepscope::detail
