#pragma once

#include <stepscope/export.h>

#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "model/segment.h"

namespace stepscope::detail {

/// 0 is no layer.
using LayerId = std::uint32_t;

/// A profiler's layers. An id, once given, keeps its name. Safe to call from any thread.
class STEPSCOPE_API LayerNames {
 public:
  /// The same path always gets the same id.
  LayerId add(const LayerInfo& layer);
  /// Empty for an unknown id.
  [[nodiscard]] std::string name_of(LayerId id) const;
  /// Null while there are none.
  [[nodiscard]] LayerList list() const;

 private:
  mutable std::mutex mutex_;
  std::vector<LayerInfo> layers_;
  std::map<std::string, LayerId> ids_;
  mutable LayerList list_;
};

}  // namespace stepscope::detail
