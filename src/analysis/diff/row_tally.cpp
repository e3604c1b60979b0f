#include "analysis/diff/row_tally.h"

#include <utility>

#include "accounting/step_windows.h"

namespace stepscope::detail {

void RowTally::add_steps(const ProfileData& data, const CallTree& tree,
                         const std::vector<Step>& steps, std::size_t skipped) {
  std::vector<std::vector<NodeIndex>> nodes(steps.size());
  for (NodeIndex index = 0; index < tree.nodes.size(); ++index) {
    const CallNode& node = tree.nodes[index];
    if (node.is_shown(data.run)) {
      if (const auto step = step_at(steps, node.record->start_ns)) {
        nodes[*step].push_back(index);
      }
    }
  }
  std::vector<std::vector<const DeviceWork*>> work(steps.size());
  for (const DeviceWork& piece : data.device.work) {
    const EventRecord* launch = piece.launch.record;
    if (const auto step = launch != nullptr ? step_at(steps, launch->start_ns)
                                            : step_on_device_at(steps, piece.start_ns)) {
      work[*step].push_back(&piece);
    }
  }
  for (std::size_t step = skipped; step < steps.size(); ++step) {
    for (const NodeIndex index : nodes[step]) {
      add(tree.nodes[index].key(), tree.nodes[index].self_ns,
          tree.resources_of(index).device_ns.self);
    }
    for (const DeviceWork* piece : work[step]) {
      add(*piece->key, 0, piece->self_ns());
    }
    close_step();
  }
}

void RowTally::add(const Key& key, std::int64_t cpu_ns, std::int64_t device_ns) {
  Row*& row = rows_by_key_[&key];
  row = row != nullptr ? row : &rows_[{key.name, is_on_device(key.kind)}];
  if (!std::exchange(row->is_in_step, true)) {
    rows_in_step_.push_back(row);
  }
  ++row->count;
  row->cpu.in_step_ns += cpu_ns;
  row->device.in_step_ns += device_ns;
}

void RowTally::Moments::close_step() {
  const double microseconds = to_microseconds(std::exchange(in_step_ns, 0));
  sum += microseconds;
  squares += microseconds * microseconds;
}

void RowTally::close_step() {
  for (Row* row : rows_in_step_) {
    row->cpu.close_step();
    row->device.close_step();
    row->is_in_step = false;
  }
  rows_in_step_.clear();
  ++steps_;
}

std::map<RowId, RowSample> RowTally::rows() const {
  std::map<RowId, RowSample> samples;
  for (const auto& [id, row] : rows_) {
    samples[id] = {.count = static_cast<double>(row.count) / steps_,
                   .cpu_time = sample_of(steps_, row.cpu.sum, row.cpu.squares),
                   .device_time = sample_of(steps_, row.device.sum, row.device.squares)};
  }
  return samples;
}

}  // namespace stepscope::detail
