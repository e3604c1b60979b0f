#include "capture/models/tensor_inventory.h"

#include <ankerl/unordered_dense.h>

#include <atomic>
#include <map>
#include <utility>

#include "capture/cupti/device_blocks.h"
#include "capture/models/parameter_map.h"
#include "capture/operators/allocator_watch.h"

namespace stepscope::detail {
namespace {

constinit std::atomic<bool> records_device_memory{false};

/// Null if the storage has been freed. LibTorch's other accessors may copy the data, or throw.
c10::DataPtr* data_of(const Extent& extent) {
  return extent.storage.expired()
             ? nullptr
             : &extent.storage._unsafe_get_target()->_mutable_data_ptr_no_checks();
}

/// An allocator's block counts whole. Other memory, such as a mapped checkpoint's, may hold much
/// beside the tensor.
std::optional<NotedBlock> block_of(const Extent& extent, BlockNote note, LayerId layer) {
  const c10::DataPtr* data = data_of(extent);
  if (data == nullptr || data->get() == nullptr || extent.bytes <= 0) {
    return std::nullopt;
  }
  const c10::Device device = data->device();
  const bool is_whole = !device.is_cpu() || AllocatorWatch::is_allocators(*data);
  return NotedBlock{
      .note = note,
      .layer = layer,
      .address = reinterpret_cast<std::intptr_t>(data->get()) + (is_whole ? 0 : extent.first_byte),
      .bytes = is_whole ? static_cast<std::int64_t>(extent.address()->nbytes()) : extent.bytes,
      .device = device.is_cpu() ? -1 : std::max<std::int64_t>(device.index(), 0)};
}

void for_each_of_models(const ParameterMap& map, const auto& visit) {
  for (const ParameterMap::Entry& entry : map.entries()) {
    visit(entry.extent, entry.is_parameter ? BlockNote::parameter : BlockNote::buffer, entry.layer);
  }
}

void for_each_tensor(std::span<const TrainingTensor> tensors, const ParameterMap& map,
                     const auto& visit) {
  for (const TrainingTensor& each : tensors) {
    const ParameterMap::Entry* owner = map.find(*each.parameter);
    visit(extent_of(*each.tensor), note_for(each.kind), owner != nullptr ? owner->layer : 0);
  }
}

}  // namespace

std::optional<FoundBlock> find_block(const Extent& extent, BlockNote note, LayerId layer) {
  std::optional<NotedBlock> block = block_of(extent, note, layer);
  if (!block || (block->device >= 0 && !records_device_memory)) {
    return std::nullopt;
  }
  if (block->device >= 0) {
    follow_device_block(block->device, block->address, block->bytes);
    return FoundBlock{.block = *block, .is_followed = true};
  }
  block->is_older = AllocatorWatch::follow(*data_of(extent));
  return FoundBlock{.block = *block, .is_followed = block->is_older};
}

struct TensorInventory::State {
  struct Unfollowed {
    Extent extent;
    const void* data;
  };

  std::shared_ptr<Watchlist> models;
  std::weak_ptr<const ParameterMap> noted_map{};
  /// By address: the blocks whose end only a look at their storage shows.
  std::map<std::int64_t, Unfollowed> unfollowed{};

  std::vector<NotedBlock> take(const ParameterMap& map, bool with_models,
                               std::span<const TrainingTensor> tensors) {
    std::vector<NotedBlock> notes = take_gone();
    ankerl::unordered_dense::map<std::int64_t, std::size_t> places;
    const auto add = [&](const Extent& extent, BlockNote note, LayerId layer) {
      std::optional<FoundBlock> found = find_block(extent, note, layer);
      if (!found) {
        return;
      }
      if (const auto [place, is_new] = places.try_emplace(found->block.address, notes.size());
          !is_new) {  // Tensors share a block, as in a flat buffer.
        NotedBlock& first = notes[place->second];
        first.layer = map.common_layer(first.layer, layer);
        return;
      }
      if (!found->is_followed && note == BlockNote::gradient) {
        found->block.bytes = 0;  // `zero_grad` would free it unseen, and it would count twice.
      } else if (!found->is_followed) {
        unfollowed.insert_or_assign(found->block.address,
                                    Unfollowed{.extent = extent, .data = data_of(extent)->get()});
      }
      notes.push_back(found->block);
    };
    if (with_models) {
      for_each_of_models(map, add);
    }
    for_each_tensor(tensors, map, add);
    return notes;
  }

  std::vector<NotedBlock> take_gone() {
    std::vector<NotedBlock> notes;
    std::erase_if(unfollowed, [&](const auto& entry) {
      const c10::DataPtr* data = data_of(entry.second.extent);
      const bool is_gone = data == nullptr || data->get() != entry.second.data;
      if (is_gone) {
        notes.push_back({.note = BlockNote::gone, .address = entry.first});
      }
      return is_gone;
    });
    return notes;
  }
};

TensorInventory::TensorInventory(std::shared_ptr<Watchlist> models, bool with_devices)
    : state_(std::make_unique<State>(State{.models = std::move(models)})) {
  records_device_memory = with_devices;
}

TensorInventory::~TensorInventory() = default;

std::vector<NotedBlock> TensorInventory::of_models() {
  const std::shared_ptr<const ParameterMap> map = state_->models->parameters();
  state_->noted_map = map;
  return state_->take(*map, true, state_->models->gradients());
}

std::vector<NotedBlock> TensorInventory::changes() {
  return state_->models->parameters() != state_->noted_map.lock() ? of_models()
                                                                  : state_->take_gone();
}

std::vector<NotedBlock> TensorInventory::of(std::span<const TrainingTensor> tensors) {
  return state_->take(*state_->models->parameters(), false, tensors);
}

std::vector<HeldMemory> memory_of_models(Watchlist& models, bool on_device) {
  std::vector<HeldMemory> rows;
  ankerl::unordered_dense::set<std::int64_t> addresses;
  const auto add = [&](const Extent& extent, BlockNote note, LayerId layer) {
    if (const std::optional<NotedBlock> block = block_of(extent, note, layer);
        block && (block->device >= 0) == on_device && addresses.insert(block->address).second) {
      rows.push_back({.layer = models.names()->name_of(layer),
                      .bytes = block->bytes,
                      .blocks = 1,
                      .kind = kind_in(note).value_or(MemoryKind::other)});
    }
  };
  const std::shared_ptr<const ParameterMap> map = models.parameters();
  for_each_of_models(*map, add);
  for_each_tensor(models.gradients(), *map, add);
  return rows;
}

}  // namespace stepscope::detail
