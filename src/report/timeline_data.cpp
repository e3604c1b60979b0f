#include "report/timeline_data.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "accounting/call_tree.h"
#include "base/text.h"
#include "formats/json_fields.h"
#include "formats/trace/trace_layout.h"
#include "model/range_names.h"
#include "model/roles.h"
#include "report/event_choice.h"
#include "report/phase_spans.h"

namespace stepscope::detail {
namespace {

/// The phase that a range is in wherever it runs, which gives it its colour. Empty for most.
std::string own_phase(const Key& key) {
  if (is_span(key.kind) || key.kind == RangeKind::compilation) {
    return key.name == kBackwardCallName ? std::string(name_of(Phase::backward)) : phase_name(key);
  }
  if (key.kind == RangeKind::kernel && is_collective_kernel_name(key.name)) {
    return std::string(name_of(Phase::communication));
  }
  return is_operator_or_user_range(key.kind) ? std::string(name_of(phase_of(role_of(key.name))))
                                             : "";
}

/// Each distinct name and shape once, in bounded room.
class Labels {
 public:
  std::size_t of(const Key& key, std::int64_t step = -1) {
    if (key.kind == RangeKind::step) {
      return add(step_name(step), key.kind, "", "");
    }
    const auto [known, is_new] = by_key_.try_emplace(&key);
    if (is_new) {
      known->second =
          add(key.span_name(), key.kind, key.inputs.empty() ? "" : format_item(key.input_shapes()),
              own_phase(key));
    }
    return known->second;
  }

  std::size_t of_phase(const std::string& name) { return add(name, RangeKind::phase, "", name); }

  [[nodiscard]] const Json& json() const { return json_; }
  [[nodiscard]] bool is_full() const { return bytes_ > kMostBytes; }

 private:
  static constexpr std::size_t kMostBytes = std::size_t{1} << 20U;
  static constexpr std::size_t kWidest = 500;

  std::size_t add(const std::string& name, RangeKind kind, const std::string& shapes,
                  const std::string& phase) {
    Json label{shortened(valid_utf8(name), kWidest), kind_name(kind), shortened(shapes, kWidest),
               shortened(valid_utf8(phase), kWidest)};
    if (is_full() && !by_text_.contains(json_text(label))) {
      label = {"(one of too many names)", kind_name(kind), "", ""};
    }
    const auto [known, is_new] = by_text_.try_emplace(json_text(label), json_.size());
    if (is_new) {
      bytes_ += known->first.size();
      json_.push_back(std::move(label));
    }
    return known->second;
  }

  std::unordered_map<const Key*, std::size_t> by_key_;
  std::unordered_map<std::string, std::size_t> by_text_;
  Json json_ = Json::array();
  std::size_t bytes_ = 0;
};

/// A track and an index in it.
using Place = std::pair<std::size_t, std::size_t>;

class Builder {
 public:
  Builder(const EventChoice& choice, std::int64_t origin_ns)
      : choice_(&choice), origin_ns_(origin_ns) {}

  void add_thread(Track& track) {
    std::ranges::reverse(track.events);  // Of two with the same times, the outer comes last.
    std::ranges::stable_sort(track.events, {}, outer_first);
    begin_track();
    for (const EventRecord* event : track.events) {
      if (!choice_->keeps(interval_of(*event))) {
        continue;
      }
      const Place place = add(interval_of(*event), labels_.of(*event->key, event->sequence));
      if (event->key->kind == RangeKind::runtime) {
        launches_[event] = place;
      } else if (event->key->kind == RangeKind::op && event->sequence >= 0) {
        flow_ends_.try_emplace({track.id, event->start_ns}, place);
      }
    }
    end_track(track.name, false);
  }

  void add_stream(StreamId stream, const std::vector<const DeviceWork*>& all_work) {
    begin_track();
    for (const DeviceWork* work : all_work) {
      if (choice_->keeps(interval_of(*work))) {
        const Place place = add(interval_of(*work), labels_.of(*work->key));
        if (const auto launch = launches_.find(work->launch.record); launch != launches_.end()) {
          add_arrow(launch->second, place);
        }
      }
    }
    end_track(
        "device " + std::to_string(stream.device) + ", stream " + std::to_string(stream.stream),
        true);
  }

  /// The page colours events by these. They are in no track, and are not counted as events.
  void add_phases(const std::vector<NamedSpan>& spans) {
    begin_track();
    for (const NamedSpan& span : spans) {
      if (choice_->keeps(span.time)) {
        add(span.time, labels_.of_phase(span.name));
      }
    }
    phases_ = take_track("phases", false);
  }

  void add_flow(const Flow& flow) {
    const auto from = flow_ends_.find({flow.forward.track, flow.forward.start_ns});
    const auto to = flow_ends_.find({flow.backward.track, flow.backward.start_ns});
    if (from != flow_ends_.end() && to != flow_ends_.end()) {
      add_arrow(from->second, to->second);
    }
  }

  TimelineData finish() && {
    std::string summarised = choice_->sentence(kept_);
    if (labels_.is_full()) {
      summarised += std::string(summarised.empty() ? "" : " ") +
                    "The timeline has no room for all of its events' names.";
    }
    return {.json = json_text({{"labels", labels_.json()},
                               {"tracks", std::move(tracks_)},
                               {"phases", std::move(phases_)},
                               {"arrows", arrows_}}),
            .summarised = std::move(summarised)};
  }

 private:
  void begin_track() { last_start_ns_ = origin_ns_; }

  Place add(Interval event, std::size_t label) {
    gaps_.push_back(event.start_ns - std::exchange(last_start_ns_, event.start_ns));
    durations_.push_back(event.length());
    label_ids_.push_back(label);
    return {tracks_.size(), gaps_.size() - 1};
  }

  /// In columns, and starts as differences, which compress far better.
  Json take_track(const std::string& name, bool is_stream) {
    return {{"name", name},
            {"is_stream", is_stream},
            {"gaps", std::exchange(gaps_, {})},
            {"durations", std::exchange(durations_, {})},
            {"labels", std::exchange(label_ids_, {})}};
  }

  void end_track(const std::string& name, bool is_stream) {
    if (!gaps_.empty()) {
      kept_ += gaps_.size();
      tracks_.push_back(take_track(name, is_stream));
    }
  }

  void add_arrow(Place from, Place to) {
    arrows_.insert(arrows_.end(), {from.first, from.second, to.first, to.second});
  }

  const EventChoice* choice_;
  std::int64_t origin_ns_;
  std::int64_t last_start_ns_ = 0;
  Labels labels_;
  Json tracks_ = Json::array();
  Json phases_;
  std::vector<std::int64_t> gaps_;
  std::vector<std::int64_t> durations_;
  std::vector<std::size_t> label_ids_;
  std::vector<std::size_t> arrows_;
  std::unordered_map<const EventRecord*, Place> launches_;
  std::map<std::pair<std::int64_t, std::int64_t>, Place> flow_ends_;
  std::size_t kept_ = 0;
};

}  // namespace

TimelineData timeline_data(const ProfileData& data, std::size_t most_events) {
  TraceLayout layout = lay_out(data.segments);
  std::vector<Interval> events;
  std::vector<const EventRecord*> steps;
  for (const Track& track : layout.tracks) {
    for (const EventRecord* event : track.events) {
      events.push_back(interval_of(*event));
      if (event->key->kind == RangeKind::step) {
        steps.push_back(event);
      }
    }
  }
  std::map<StreamId, std::vector<const DeviceWork*>> streams;
  for (const DeviceWork& work : data.device.work) {
    events.push_back(interval_of(work));
    streams[work.stream].push_back(&work);
  }
  if (events.empty()) {
    return {};
  }
  const std::int64_t origin_ns = std::ranges::min(events, {}, &Interval::start_ns).start_ns;
  const EventChoice choice(std::move(events), std::move(steps), most_events);
  Builder builder(choice, origin_ns);
  for (Track& track : layout.tracks) {
    builder.add_thread(track);
  }
  for (const auto& [stream, work] : streams) {
    builder.add_stream(stream, work);
  }
  for (const Flow& flow : layout.flows) {
    builder.add_flow(flow);
  }
  const OrderedEvents ordered = order_events(data.segments);
  const std::vector<Step> found_steps = find_steps(data, ordered);
  builder.add_phases(find_phase_spans(ordered, found_steps));
  TimelineData timeline = std::move(builder).finish();
  timeline.start_unix_ns = origin_ns + data.run.unix_offset_ns;
  timeline.ends_in_stub = ends_in_stub(found_steps);
  return timeline;
}

}  // namespace stepscope::detail
