#include <stepscope/profile.h>

#include <algorithm>
#include <map>
#include <ranges>

#include "accounting/call_tree.h"
#include "accounting/traced_stacks.h"
#include "model/roles.h"
#include "tables/stack_paths.h"

namespace stepscope {
namespace detail {
namespace {

/// Where a call lies, as far as its key says: frames, then ranges, then layers.
StackPaths::Path place_of(StackPaths& paths, const Key& key, bool in_backward,
                          const std::vector<std::string>& ranges) {
  StackPaths::Path path = in_backward ? paths.extend(0, std::string(name_of(Phase::backward))) : 0;
  const std::vector<std::string> frames = key.stack();
  for (const std::string& frame : std::views::reverse(frames)) {
    path = paths.extend(path, frame);
  }
  for (const std::string& range : ranges) {
    path = paths.extend(path, range);
  }
  // A layer that came from the frames is among them already.
  if (std::ranges::none_of(frames, names_module_frame)) {
    for (const auto part : std::views::split(key.layer, '.')) {
      path = paths.extend(path, {part.begin(), part.end()});
    }
  }
  return path;
}

/// Tells what ran in the self time of steps and user ranges, which is outside any operator.
class TimeOutsideOperators {
 public:
  void add_call(StackPaths::Path path, const Key& key, std::int64_t self_ns) {
    if (key.kind == RangeKind::step || key.kind == RangeKind::user) {
      holders_[key.kind == RangeKind::user ? key.name : ""].self_ns[path] += self_ns;
    }
  }

  /// Moves time from the steps and ranges to the stacks that were sampled in them. Their exact
  /// totals stay, so that nothing counts twice. Other threads' time is added.
  void split_by(const SampleSets& sets, StackPaths& paths) {
    for (const SampleView& sample : view_samples(sets)) {
      const SampleContext& context = *sample.context;
      if (!context.is_recorded || context.is_idle || sample.facts.in_operator ||
          sample.facts.line == nullptr || is_in_no_row(context.phase)) {
        continue;
      }
      const bool in_range = !context.range.empty() && context.range != kGcRange;
      const auto holder = holders_.find(in_range ? context.range : "");
      if (holder != holders_.end() && (in_range || context.on_loop_thread)) {
        holder->second.samples.push_back(sample);
      } else {
        paths.add_time(path_of(sample, 0, paths), sample.time.total_ns());
      }
    }
    for (const auto& [name, holder] : holders_) {
      split(holder, !name.empty(), paths);
    }
  }

 private:
  struct Holder {
    std::map<StackPaths::Path, std::int64_t> self_ns;
    std::vector<SampleView> samples;
  };

  /// The time of backward is in its nodes' rows.
  static bool is_in_no_row(std::string_view phase) {
    return phase == kValidationName || phase == kCompilationPhase || phase == kCheckpointPhase ||
           phase == name_of(Phase::backward) || phase.starts_with(kHookPrefix);
  }

  /// Leaves out the outer functions that `start` has passed through already.
  static StackPaths::Path path_of(const SampleView& sample, StackPaths::Path start,
                                  StackPaths& paths) {
    const std::vector<const std::string*> passed = paths.names_in(start);
    auto next = passed.begin();
    StackPaths::Path path = start;
    for (const Frame* frame : sample.samples->frames_of(sample.stack)) {
      const std::string name = frame_text(frame->location);
      if (path == start && next != passed.end() && **next == name) {
        ++next;
      } else {
        path = paths.extend(path, name);
      }
    }
    return sample.context->range == kGcRange ? paths.extend(path, std::string(kGcRange)) : path;
  }

  static void split(const Holder& holder, bool is_range, StackPaths& paths) {
    double exact_ns = 0;
    double sampled_ns = 0;
    for (const std::int64_t self_ns : std::views::values(holder.self_ns)) {
      exact_ns += static_cast<double>(self_ns);
    }
    for (const SampleView& sample : holder.samples) {
      sampled_ns += static_cast<double>(sample.time.total_ns());
    }
    for (const auto& [path, self_ns] : holder.self_ns) {
      const double share = static_cast<double>(self_ns) / std::max({exact_ns, sampled_ns, 1.0});
      for (const SampleView& sample : holder.samples) {
        const auto time_ns =
            static_cast<std::int64_t>(share * static_cast<double>(sample.time.total_ns()));
        paths.add_time(path, -time_ns);
        paths.add_time(path_of(sample, is_range ? path : 0, paths), time_ns);
      }
    }
  }

  std::map<std::string, Holder, std::less<>> holders_;  ///< By a range's name, and "" for steps.
};

bool is_on_host_row(const Key& key, const RunInfo& run) {
  return is_in_tables(key, run) && !is_on_device(key.kind);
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
void add_events(StackPaths& paths, TimeOutsideOperators& outside, const ProfileData& data) {
  const CallTree tree = build_call_tree(data);
  std::vector<bool> is_backward(tree.nodes.size());
  std::vector<StackPaths::Path> path_of(tree.nodes.size());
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
    if (!node.is_shown(data.run) || is_on_device(node.kind())) {
      path_of[index] = parent != nullptr ? path_of[node.parent] : 0;
      continue;
    }
    StackPaths::Path place = 0;
    if (parent != nullptr && parent->kind() == RangeKind::op &&
        is_backward[node.parent] == in_backward && has_same_place(parent->key(), node.key())) {
      place = path_of[node.parent];
    } else if (data.run.has_layers && data.run.source != Source::torch_trace) {
      place = place_of(paths, node.key(), in_backward, node.key().ranges);
    } else {
      place = place_of(paths, node.key(), in_backward,
                       ranges_from(range_round[index], tree, range_round));
    }
    path_of[index] = paths.extend(place, node.key().name);
    paths.add_time(path_of[index], node.self_ns);
    outside.add_call(path_of[index], node.key(), node.self_ns);
  }
}

void add_statistics(StackPaths& paths, TimeOutsideOperators& outside, const ProfileData& data) {
  for (const StatisticsEntry& entry : data.entries) {
    if (const Key& key = *entry.key; is_on_host_row(key, data.run)) {
      const StackPaths::Path path =
          paths.extend(place_of(paths, key, key.in_backward, key.ranges), key.name);
      paths.add_time(path, entry.statistics.self_ns);
      outside.add_call(path, key, entry.statistics.self_ns);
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
  detail::StackPaths paths;
  for (const Profile& rank : profile.ranks()) {
    const detail::ProfileData& data = rank.data();
    detail::TimeOutsideOperators outside;
    detail::has_every_event(data) ? add_events(paths, outside, data)
                                  : add_statistics(paths, outside, data);
    outside.split_by(detail::stacks_of(data), paths);
  }
  return paths.text();
}

}  // namespace stepscope
