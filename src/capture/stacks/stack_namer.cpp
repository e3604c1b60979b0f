#include "capture/stacks/stack_namer.h"

#include <algorithm>
#include <ranges>

namespace stepscope::detail {

std::uint64_t RawStack::hash() const {
  std::uint64_t hash = 0;
  for (const NativeFrame& frame : native) {
    hash = mix_hash(hash, frame.address);
  }
  for (const PythonFrame& frame : python) {
    hash = mix_hash(hash + reinterpret_cast<Address>(frame.code.get()),
                    static_cast<std::uint64_t>(frame.offset));
  }
  return hash;
}

const NamedStack& StackNamer::name(const RawStack& stack) {
  stack_.frames.clear();
  stack_ = {.frames = std::move(stack_.frames)};
  skipped_ = nullptr;
  follows_library_ = false;
  auto python = stack.python.rbegin();
  for (const NativeFrame& frame : std::views::reverse(stack.native)) {
    add(frame);
    for (; python != stack.python.rend() && python->native_position >= frame.sp; ++python) {
      add(*python);
    }
  }
  std::for_each(python, stack.python.rend(), [this](const PythonFrame& frame) { add(frame); });

  std::vector<const Frame*>& frames = stack_.frames;
  if (skipped_ != nullptr) {
    frames.push_back(skipped_);
  }
  // Every thread starts in the C library.
  if (frames.size() > 1 && frames.front()->origin == Origin::system) {
    frames.erase(frames.begin());
  }
  constexpr std::ptrdiff_t kKeptAtEachEnd = 100;
  if (std::ssize(frames) > 2 * kKeptAtEachEnd) {
    frames.erase(frames.begin() + kKeptAtEachEnd, frames.end() - kKeptAtEachEnd);
  }
  return stack_;
}

void StackNamer::add(const NativeFrame& frame) {
  Known& known = known_[{frame.module, frame.module != nullptr ? frame.address : 0}];
  if (!known.names) {
    known.names = names_of(frame);
  }
  add(*known.names);
}

void StackNamer::add(const PythonFrame& frame) {
  Known& known = known_[{frame.code.get(), frame.offset}];
  if (!known.names) {
    known = {.names = std::make_shared<FrameNames>(frame.code->names_at(frame.offset)),
             .code = frame.code};
  }
  add(*known.names);
}

void StackNamer::add(const FrameNames& names) {
  if (names.starts_process) {
    stack_ = {};
  }
  stack_.phase = names.phase != Phase::none ? names.phase : stack_.phase;
  for (const Frame& frame : names.frames) {
    const bool is_users = frame.origin == Origin::user;
    stack_.has_user_frame = stack_.has_user_frame || is_users;
    stack_.is_fetching =
        stack_.is_fetching || (stack_.phase == Phase::data &&
                               (is_users || frame.location.file.ends_with("/_utils/fetch.py")));
    const bool is_librarys = names.is_native && !is_users;
    if (is_librarys && follows_library_ && frame.origin != Origin::op) {
      const Origin outer = stack_.frames.back()->origin;
      if (outer == frame.origin || outer == Origin::op || frame.origin == Origin::system) {
        skipped_ = &frame;
        continue;
      }
    }
    stack_.frames.push_back(&frame);
    skipped_ = nullptr;
    follows_library_ = is_librarys;
  }
}

}  // namespace stepscope::detail
