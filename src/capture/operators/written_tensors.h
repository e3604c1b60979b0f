#pragma once

#include <vector>

#include "capture/models/parameter_map.h"

namespace stepscope::detail {

class ThreadLog;

/// Finds the state of a C++ optimizer, which nobody shows us. An optimizer writes to a parameter's
/// state just before it writes to the parameter, and the two are equally large.
class WrittenTensors {
 public:
  /// For the first operand of each of a thread's in-place operators.
  void add(const c10::TensorImpl& tensor, const ParameterMap& parameters, ThreadLog& log,
           std::int64_t now_ns);

 private:
  struct Written {
    Extent extent;
    std::int64_t elements;
  };

  std::vector<Written> latest_;
};

}  // namespace stepscope::detail
