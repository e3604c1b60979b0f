#include "capture/operators/written_tensors.h"

#include <algorithm>

#include "capture/models/tensor_inventory.h"
#include "capture/recorder/thread_log.h"

namespace stepscope::detail {

void WrittenTensors::add(const c10::TensorImpl& tensor, const ParameterMap& parameters,
                         ThreadLog& log, std::int64_t now_ns) {
  const c10::StorageImpl* storage = storage_of(tensor);
  if (storage == nullptr) {
    return;
  }
  const ParameterMap::Entry* entry = parameters.find(tensor);
  if (entry == nullptr) {
    if (!tensor.requires_grad() &&
        (latest_.empty() || latest_.back().extent.address() != storage)) {
      constexpr std::size_t kMostKept = 8;
      if (latest_.size() == kMostKept) {
        latest_.erase(latest_.begin());
      }
      latest_.push_back({.extent = extent_of(tensor), .elements = tensor.numel_default()});
    }
    return;
  }
  std::vector<NotedBlock> notes;
  for (const Written& written : latest_) {
    if (entry->is_parameter && written.elements == tensor.numel_default()) {
      // A block whose free would go unseen must not begin to count.
      if (const auto found = find_block(written.extent, BlockNote::written, entry->layer);
          found && found->is_followed) {
        notes.push_back(found->block);
      }
    }
  }
  latest_.clear();
  log.add_notes(notes, now_ns);
}

}  // namespace stepscope::detail
