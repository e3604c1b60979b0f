#pragma once

#include <stepscope/model_outline.h>

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "capture/models/watchlist.h"
#include "model/block_note.h"

namespace stepscope::detail {

struct Extent;

struct FoundBlock {
  NotedBlock block{};
  bool is_followed = false;  ///< Its free will be reported.
};

/// The block that holds a tensor, and from now on the allocator's watch follows it if it can. None
/// for a tensor with no memory, and for one on a device whose memory is not recorded.
std::optional<FoundBlock> find_block(const Extent& extent, BlockNote note, LayerId layer);

/// Says which blocks of memory the watched models and their optimizers hold, so that those count
/// even if they are older than the session. One may live at a time, and calls must not overlap.
class TensorInventory {
 public:
  TensorInventory(std::shared_ptr<Watchlist> models, bool with_devices);
  TensorInventory(const TensorInventory&) = delete;
  TensorInventory& operator=(const TensorInventory&) = delete;
  ~TensorInventory();

  /// The models' tensors, with the gradients of those in C++.
  std::vector<NotedBlock> of_models();
  /// What has changed without the allocator's knowing: a model has moved, or a block is gone.
  std::vector<NotedBlock> changes();
  std::vector<NotedBlock> of(std::span<const TrainingTensor> tensors);

 private:
  struct State;

  std::unique_ptr<State> state_;
};

/// The parameters, buffers and gradients of the watched models that are on the host, or on devices.
/// It needs no inventory.
std::vector<HeldMemory> memory_of_models(Watchlist& models, bool on_device);

}  // namespace stepscope::detail
