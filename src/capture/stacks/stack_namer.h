#pragma once

#include <ankerl/unordered_dense.h>

#include <cstdint>
#include <memory>
#include <vector>

#include "capture/stacks/native_names.h"
#include "capture/stacks/python_stack.h"

namespace stepscope::detail {

/// A stack that has been walked, and not yet named. Both lists have the innermost first.
struct RawStack {
  std::vector<NativeFrame> native{};
  std::vector<PythonFrame> python{};
  bool is_rooted = true;

  /// Equal for two threads that are at the same place.
  [[nodiscard]] std::uint64_t hash() const;
};

struct NamedStack {
  std::vector<const Frame*> frames{};  ///< Outermost first.
  Phase phase = Phase::none;           ///< As far as the frames show it.
  bool has_user_frame = false;
  /// In a loader: it is reading a sample, and not waiting to be asked for one.
  bool is_fetching = false;
};

/// Names frames, and puts Python's and native ones in one stack. Of a library's native frames it
/// keeps only the one that was called, its operators, and the one that was running.
class StackNamer {
 public:
  /// The result is valid until the next call, and its frames until `forget`.
  const NamedStack& name(const RawStack& stack);

  [[nodiscard]] std::size_t size() const { return known_.size(); }
  void forget() { known_.clear(); }

 private:
  struct Known {
    std::shared_ptr<const FrameNames> names;
    std::shared_ptr<const PythonCode> code;  ///< Its address is in the key.
  };

  void add(const NativeFrame& frame);
  void add(const PythonFrame& frame);
  void add(const FrameNames& names);

  ankerl::unordered_dense::map<std::pair<const void*, std::uint64_t>, Known> known_;
  NamedStack stack_;
  const Frame* skipped_ = nullptr;  ///< The latest frame, if it was left out.
  bool follows_library_ = false;    ///< The latest that was kept is native, and not the user's.
};

}  // namespace stepscope::detail
