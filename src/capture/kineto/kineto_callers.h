#pragma once

#include <cstdint>
#include <map>
#include <utility>

#include "capture/kineto/call_stack.h"
#include "capture/kineto/kineto_tree.h"

namespace stepscope::detail {

struct OperatorPlace {
  std::uint64_t thread = 0;  ///< torch's id, as is `forward_thread`.
  std::int64_t start_ns = 0;
  std::int64_t end_ns = 0;
  std::int64_t sequence = -1;
  std::uint64_t forward_thread = 0;  ///< Not 0 for a backward node, or the range round one.
};

/// Follows the Python frames of one window, and names the frame that each operator belongs to. As
/// in torch's tables, backward work belongs to the frame of its forward operator.
class KinetoCallers {
 public:
  void enter(const KinetoFrame& frame, ThreadLog& recorder);
  /// Before a mark takes effect.
  void advance_to(std::int64_t time_ns, bool bounds_period);
  HeldKey caller_of(const OperatorPlace& op);

 private:
  struct Backward {
    std::int64_t end_ns = 0;
    HeldKey caller{};
  };

  std::map<std::uint64_t, CallStack> stacks_;
  std::map<std::uint64_t, Backward> backwards_;
  std::map<std::pair<std::uint64_t, std::int64_t>, HeldKey> forward_callers_;
};

}  // namespace stepscope::detail
