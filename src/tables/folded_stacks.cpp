#include <stepscope/profile.h>

#include <algorithm>
#include <map>
#include <ranges>

#include "accounting/call_tree.h"
#include "base/text.h"
#include "model/roles.h"

namespace stepscope {
namespace detail {
namespace {

/// Paths of names, each stored once. Path 0 is empty.
class Paths {
 public:
  using Path = std::size_t;

  Path extend(Path outer, const std::string& name) {
    constexpr std::size_t kDeepest = 1000;  // A line repeats its whole path.
    if (nodes_[outer].depth == kDeepest) {
      return outer;
    }
    const auto [place, is_new] = inner_.try_emplace({outer, name}, nodes_.size());
    if (is_new) {
      nodes_.push_back(
          {.outer = outer, .name = &place->first.second, .depth = nodes_[outer].depth + 1});
    }
    return place->second;
  }

  /// Where a call lies, as far as its key says: frames, then ranges, then layers.
  Path place_of(const Key& key, bool in_backward, const std::vector<std::string>& ranges) {
    Path path = in_backward ? extend(0, std::string(name_of(Phase::backward))) : 0;
    const std::vector<std::string> frames = key.stack();
    for (const std::string& frame : std::views::reverse(frames)) {
      path = extend(path, frame);
    }
    for (const std::string& range : ranges) {
      path = extend(path, range);
    }
    // A layer that came from the frames is among them already.
    if (std::ranges::none_of(frames, names_module_frame)) {
      for (const auto part : std::views::split(key.layer, '.')) {
        path = extend(path, {part.begin(), part.end()});
      }
    }
    return path;
  }

  void add_time(Path path, std::int64_t self_ns) { nodes_[path].self_ns += self_ns; }

  [[nodiscard]] std::string text() const {
    std::map<std::string, std::int64_t> lines;
    for (const Node& last : nodes_) {
      if (last.self_ns > 0) {
        lines[line_of(last)] += last.self_ns;
      }
    }
    std::string text;
    for (const auto& [line, nanoseconds] : lines) {
      if (const std::int64_t microseconds = (nanoseconds + 500) / 1000; microseconds > 0) {
        text += line + ' ' + std::to_string(microseconds) + '\n';
      }
    }
    return text;
  }

 private:
  struct Node {
    Path outer = 0;
    const std::string* name = nullptr;
    std::size_t depth = 0;
    std::int64_t self_ns = 0;
  };

  /// Semicolons part the names, and a space the figure.
  [[nodiscard]] std::string line_of(const Node& last) const {
    std::vector<const Node*> path;
    for (const Node* node = &last; node->name != nullptr; node = &nodes_[node->outer]) {
      path.push_back(node);
    }
    std::string line;
    for (const Node* node : std::views::reverse(path)) {
      std::string name = printable(*node->name);
      std::ranges::replace_if(name, [](char each) { return each == ' ' || each == ';'; }, '_');
      line += node == path.back() ? name : ';' + name;
    }
    return line;
  }

  std::vector<Node> nodes_{1};
  std::map<std::pair<Path, std::string>, Path> inner_;
};

bool is_on_host_row(const Key& key, const RunInfo& run) {
  return is_in_tables(key, run, false) && !is_on_device(key.kind);
}

bool has_same_place(const Key& left, const Key& right) {
  return left.caller == right.caller && left.layer == right.layer;
}

/// Outermost first.
std::vector<std::string> ranges_from(NodeIndex innermost, const CallTree& tree,
                                     const std::vector<NodeIndex>& range_round) {
  std::vector<std::string> ranges;
  for (NodeIndex range = innermost; range != kNoNode && ranges.size() < kDeepestRanges;
       range = range_round[range]) {
    if (!tree.nodes[range].folded) {
      ranges.insert(ranges.begin(), tree.nodes[range].key().name);
    }
  }
  return ranges;
}

/// Only single events say which operator ran inside which.
void add_events(Paths& paths, const ProfileData& data) {
  const CallTree tree = build_call_tree(data);
  std::vector<bool> is_backward(tree.nodes.size());
  std::vector<Paths::Path> path_of(tree.nodes.size());
  std::vector<NodeIndex> range_round(tree.nodes.size(), kNoNode);
  for (std::size_t index = 0; index < tree.nodes.size(); ++index) {
    const CallNode& node = tree.nodes[index];
    const CallNode* parent = node.parent == kNoNode ? nullptr : &tree.nodes[node.parent];
    const bool in_backward = is_backward[index] = (parent != nullptr && is_backward[node.parent]) ||
                                                  role_of(*node.record) == Role::backward_node;
    if (parent != nullptr) {
      range_round[index] =
          parent->kind() == RangeKind::user ? node.parent : range_round[node.parent];
    }
    if (node.folded || !is_on_host_row(node.key(), data.run)) {
      path_of[index] = parent != nullptr ? path_of[node.parent] : 0;
      continue;
    }
    Paths::Path place = 0;
    if (parent != nullptr && parent->kind() == RangeKind::op &&
        is_backward[node.parent] == in_backward && has_same_place(parent->key(), node.key())) {
      place = path_of[node.parent];
    } else if (data.run.has_layers && data.run.source != Source::torch_trace) {
      place = paths.place_of(node.key(), in_backward, node.key().ranges);
    } else {
      place = paths.place_of(node.key(), in_backward,
                             ranges_from(range_round[index], tree, range_round));
    }
    path_of[index] = paths.extend(place, node.key().name);
    paths.add_time(path_of[index], node.self_ns);
  }
}

void add_statistics(Paths& paths, const ProfileData& data) {
  for (const StatisticsEntry& entry : data.entries) {
    if (const Key& key = *entry.key; is_on_host_row(key, data.run)) {
      paths.add_time(paths.extend(paths.place_of(key, key.in_backward, key.ranges), key.name),
                     entry.statistics.self_ns);
    }
  }
}

bool has_every_event(const ProfileData& data) {
  const auto steps = std::ranges::count_if(
      data.segments, [](const auto& segment) { return segment->step.has_value(); });
  return !data.segments.empty() && steps >= data.recorded_steps &&
         data.losses.dropped_events + data.losses.evicted_events == 0;
}

}  // namespace
}  // namespace detail

std::string folded_stacks(const Profile& profile) {
  detail::Paths paths;
  for (const Profile& rank : profile.ranks()) {
    const detail::ProfileData& data = rank.data();
    detail::has_every_event(data) ? add_events(paths, data) : add_statistics(paths, data);
  }
  return paths.text();
}

}  // namespace stepscope
