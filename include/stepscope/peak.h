#pragma once

namespace stepscope {

/// The most that the machine can do, which achieved rates are set against. 0 is unknown.
struct Peak {
  double flops_per_second = 0;
  double bytes_per_second = 0;
};

}  // namespace stepscope
