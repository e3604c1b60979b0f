#include <stepscope/profile.h>

#include <algorithm>
#include <deque>
#include <map>
#include <ranges>
#include <stdexcept>

#include "model/roles.h"
#include "tables/layer_output.h"
#include "tables/layers.h"
#include "tables/table.h"

namespace stepscope {
namespace detail {
namespace {

/// Ends the name of the row that has a layer's own operators, outside the layers under it.
constexpr std::string_view kSelfSuffix = ".(self)";

template <class T>
void add_to(std::optional<T>& sum, T more) {
  sum = sum.value_or(0) + more;
}

/// The members of a row that one part of a step adds to.
struct PartFigures {
  double LayerRow::* host_us;
  double LayerRow::* device_us;
  std::optional<double> LayerRow::* flops;
};

constexpr PartFigures kForwardFigures{&LayerRow::forward_us, &LayerRow::forward_device_us,
                                      &LayerRow::forward_flops};
constexpr PartFigures kBackwardFigures{&LayerRow::backward_us, &LayerRow::backward_device_us,
                                       &LayerRow::backward_flops};
constexpr PartFigures kOptimizerFigures{&LayerRow::optimizer_us, &LayerRow::optimizer_device_us,
                                        &LayerRow::optimizer_flops};

const PartFigures& figures_for(const Key& key, bool of_ranges) {
  if (key.in_backward) {
    return kBackwardFigures;
  }
  // A phase that is marked "optimizer" may run a closure, whose layers are going forward.
  const bool is_optimizers = key.layer.empty() && key.phase == name_of(Phase::optimizer);
  return is_optimizers && !of_ranges ? kOptimizerFigures : kForwardFigures;
}

void add_entry(LayerRow& row, const PartFigures& part, const StatisticsEntry& entry,
               const RunInfo& run) {
  row.*part.host_us += to_microseconds(entry.statistics.self_ns);
  row.*part.device_us += to_microseconds(entry.device_ns.self);
  // FLOPs that were counted only for MFU add no columns.
  if (entry.key->work && (run.has_flops || !run.counts_flops)) {
    add_to(row.*part.flops, work_of_calls(entry).flops);
  }
  if (run.has_memory) {
    const MemoryFigures& memory = entry.statistics.memory;
    add_to(row.allocated_bytes, memory.allocated.self);
    add_to(row.freed_bytes, memory.allocated.self - memory.net.self);
    add_to(row.net_bytes, memory.net.self);
  }
}

using Path = std::vector<std::string>;

/// Rows by path. Those under one row stay in the order in which they were first named.
class RowTree {
 public:
  explicit RowTree(std::string separator) : separator_(std::move(separator)) {}

  void declare(const Path& path, const std::string& type) { node_at(path).row.type = type; }

  void add(const Path& path, const PartFigures& part, const StatisticsEntry& entry,
           const RunInfo& run) {
    Node& innermost = node_at(path);
    add_entry(innermost.own ? *innermost.own : innermost.own.emplace(), part, entry, run);
    for (Node* node = &innermost; node != nullptr; node = node->outer) {
      node->has_calls = true;
      add_entry(node->row, part, entry, run);
    }
  }

  /// Makes the rows under each row add up to it. Call it after the last `add`.
  void add_self_rows() {
    for (std::size_t index = 0, count = nodes_.size(); index < count; ++index) {
      Node& node = nodes_[index];
      if (node.own && std::ranges::any_of(node.inner, &Node::has_calls)) {
        LayerRow row = *node.own;
        row.name = node.row.name + std::string(kSelfSuffix);
        row.depth = node.row.depth + 1;
        node.inner.push_back(
            &nodes_.emplace_back(Node{.row = std::move(row), .outer = &node, .has_calls = true}));
      }
    }
  }

  void append_to(std::vector<LayerRow>& rows) const {
    std::vector<const Node*> waiting{&nodes_.front()};
    while (!waiting.empty()) {
      const Node* node = waiting.back();
      waiting.pop_back();
      if (node->has_calls && node->outer != nullptr) {
        rows.push_back(node->row);
      }
      waiting.insert(waiting.end(), node->inner.rbegin(), node->inner.rend());
    }
  }

 private:
  struct Node {
    LayerRow row{.depth = -1};
    std::optional<LayerRow> own{};  ///< Without the nodes under it.
    Node* outer = nullptr;
    std::vector<Node*> inner{};
    bool has_calls = false;
  };

  Node& node_at(const Path& path) {
    Node* node = &nodes_.front();
    for (const std::string& part : path | std::views::take(kDeepestLayers)) {
      Node*& inner = by_name_[{node, part}];
      if (inner == nullptr) {
        inner = &nodes_.emplace_back(
            Node{.row = {.name = node->outer != nullptr ? node->row.name + separator_ + part : part,
                         .depth = node->row.depth + 1},
                 .outer = node});
        node->inner.push_back(inner);
      }
      node = inner;
    }
    return *node;
  }

  std::string separator_;
  std::deque<Node> nodes_{1};
  std::map<std::pair<const Node*, std::string>, Node*> by_name_;
};

Path path_of_layer(const std::string& layer) {
  Path path;
  for (const auto part : std::views::split(layer, '.')) {
    path.emplace_back(part.begin(), part.end());
  }
  return path;
}

Path path_of_ranges(const Key& key) {
  Path path = key.ranges;
  if (key.kind == RangeKind::user) {
    path.push_back(key.name);
  }
  return path;
}

LayerTree build_tree(const ProfileData& data, bool of_ranges) {
  const std::string separator(of_ranges ? kRangeSeparator : ".");
  RowTree assigned(separator);
  RowTree unassigned(separator);
  if (data.layers && !of_ranges) {
    for (const LayerInfo& layer : *data.layers) {
      assigned.declare(path_of_layer(layer.name), layer.type);
    }
  }
  for (const StatisticsEntry* entry : entries_in_tables(data)) {
    const Key& key = *entry->key;
    if (key.kind != RangeKind::op && key.kind != RangeKind::runtime &&
        (key.kind != RangeKind::user || !of_ranges)) {
      continue;
    }
    const PartFigures& part = figures_for(key, of_ranges);
    if (const Path path = of_ranges ? path_of_ranges(key) : path_of_layer(key.layer);
        !path.empty()) {
      assigned.add(path, part, *entry, data.run);
    } else {
      unassigned.add({std::string(kUnassignedName), key.phase.empty() ? "other" : key.phase}, part,
                     *entry, data.run);
    }
  }
  if (!of_ranges) {
    assigned.add_self_rows();
  }
  LayerTree tree{
      .recorded_steps = data.recorded_steps, .warnings = warnings_of(data), .of_ranges = of_ranges};
  assigned.append_to(tree.rows);
  unassigned.append_to(tree.rows);
  if (tree.rows.empty() && !data.why_empty.empty()) {
    tree.warnings.insert(tree.warnings.begin(), data.why_empty);
  }
  return tree;
}

/// What is alive of the blocks that `layer` made outside the layers under it.
std::int64_t own_live_bytes(const MemoryUse& use, const std::string& layer) {
  const auto whole = use.layers.find(layer);
  std::int64_t bytes = whole != use.layers.end() ? whole->second.live_bytes : 0;
  const std::string prefix = layer + '.';
  for (auto inner = use.layers.lower_bound(prefix);
       inner != use.layers.end() && inner->first.starts_with(prefix); ++inner) {
    const bool is_child = inner->first.find('.', prefix.size()) == std::string::npos;
    bytes -= is_child ? inner->second.live_bytes : 0;
  }
  return std::max<std::int64_t>(bytes, 0);
}

}  // namespace

bool has_ranges(const RunInfo& run) {
  return run.has_layers && run.source != Source::torch_trace;
}

LayerTree find_layers(const ProfileData& data) {
  LayerTree tree = build_tree(data, false);
  const auto host =
      std::ranges::find_if(data.memory, [](const MemoryUse& use) { return !use.device; });
  for (LayerRow& row : tree.rows) {
    // Most of a layer's blocks are freed outside it, so these go by who made a block.
    row.freed_bytes = row.net_bytes = std::nullopt;
    if (host == data.memory.end() || !row.allocated_bytes ||
        row.name.starts_with(kUnassignedName)) {
      continue;
    }
    std::int64_t live_bytes = 0;
    if (row.name.ends_with(kSelfSuffix)) {  // It has no peak, since peaks cannot be subtracted.
      live_bytes = own_live_bytes(*host, row.name.substr(0, row.name.size() - kSelfSuffix.size()));
    } else {
      const auto found = host->layers.find(row.name);
      const LayerMemory memory = found != host->layers.end() ? found->second : LayerMemory{};
      live_bytes = memory.live_bytes;
      row.peak_bytes = memory.peak_bytes;
    }
    const std::int64_t allocated = row.allocated_bytes.value_or(0);
    const std::int64_t alive = std::min(live_bytes, allocated);
    row.net_bytes = alive;
    row.freed_bytes = allocated - alive;
  }
  return tree;
}

LayerTree find_ranges(const ProfileData& data) {
  return build_tree(data, true);
}

}  // namespace detail

LayerTree Profile::layers() const {
  detail::require_layers(data_->run, "layers()");
  return detail::find_layers(*data_);
}

LayerTree Profile::ranges() const {
  if (data_->run.source == detail::Source::torch_trace) {
    throw std::invalid_argument(
        "stepscope: ranges() needs a run that stepscope recorded; key_averages() has the ranges of "
        "a torch.profiler trace");
  }
  detail::require_layers(data_->run, "ranges()");
  return detail::find_ranges(*data_);
}

}  // namespace stepscope
