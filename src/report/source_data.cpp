#include "report/source_data.h"

#include <map>
#include <ranges>

#include "accounting/traced_stacks.h"
#include "tables/lines.h"
#include "tables/source_lines.h"

namespace stepscope::detail {
namespace {

/// One box for each function, whichever of its lines was running.
struct FlameBox {
  const Frame* frame = nullptr;
  SampledTime time{};
  std::map<std::string, FlameBox> inner{};

  FlameBox& enter(const std::string& name, const Frame* own, SampledTime more) {
    FlameBox& box = inner[name];
    box.frame = own;
    box.time += more;
    return box;
  }
};

/// Boxes of less than `least_ns` would be too narrow to see.
Json boxes_json(const FlameBox& outer, std::int64_t least_ns) {  // NOLINT(misc-no-recursion)
  constexpr std::size_t kWidestBoxName = 200;
  Json boxes = Json::array();
  for (const auto& [name, box] : outer.inner) {
    if (box.time.total_ns() >= least_ns) {
      const Frame frame = box.frame != nullptr ? *box.frame : Frame{{.function = name}};
      boxes.push_back({{"name", shortened(valid_utf8(frame.location.function), kWidestBoxName)},
                       {"file", frame.location.file},
                       {"origin", kOriginNames[static_cast<std::size_t>(frame.origin)]},
                       {"running_us", to_microseconds(box.time.running_ns)},
                       {"waiting_us", to_microseconds(box.time.waiting_ns)},
                       {"children", boxes_json(box, least_ns)}});
    }
  }
  return boxes;
}

Json flame_json(const SampleSets& sets) {
  constexpr std::size_t kDeepest = 100;
  FlameBox root;
  for (const SampleView& sample : without_setup(view_samples(sets))) {
    const SampleContext& context = *sample.context;
    if (context.is_idle) {
      continue;
    }
    root.time += sample.time;
    FlameBox* box = &root.enter(context.on_loop_thread ? "training thread" : "other threads",
                                nullptr, sample.time);
    const std::vector<const Frame*> frames = sample.samples->frames_of(sample.stack);
    for (const Frame* frame : frames | std::views::take(kDeepest)) {
      box = &box->enter(frame->location.function + ' ' + frame->location.file, frame, sample.time);
    }
    if (context.range == kGcRange) {
      box->enter(context.range, nullptr, sample.time);
    }
  }
  Json threads = boxes_json(root, root.time.total_ns() / 500);
  std::ranges::reverse(threads.get_ref<Json::array_t&>());  // The training thread comes first.
  return threads;
}

/// torch's traces give each function's first line, and no text. A trace can name any file, so text
/// is taken only from a Python file that defines the function there.
void add_source_of_trace(const SampleSets& sets, const Lines& lines, SourceLines& source) {
  SourceLines found;
  add_source_of_hot_lines(sets, found);
  for (const LineRow& row : lines.rows) {
    const Location& place = row.location;
    auto& text = found[place.file];
    const auto last = text.upper_bound(place.line + 3);
    if (place.file.ends_with(".py") &&
        std::any_of(text.lower_bound(place.line), last, [&](const auto& line) {
          return line.second.find("def " + place.function + "(") != std::string::npos;
        })) {
      source[place.file].insert(text.lower_bound(place.line), last);
    }
  }
}

}  // namespace

Json source_data(const ProfileData& data, bool with_source) {
  constexpr std::int64_t kMostLines = 200;
  const SampleSets sets = stacks_of(data);
  const Lines lines = find_lines(sets);
  if (lines.rows.empty() && lines.without_line_us == 0) {
    return {};
  }
  SourceLines source;
  for (const auto& samples : sets | std::views::take(with_source ? sets.size() : 0)) {
    for (const auto& [file, text] : samples->source) {
      source[file].insert(text.begin(), text.end());
    }
  }
  if (with_source && !lines.sampled) {
    add_source_of_trace(sets, lines, source);
  }
  std::int64_t steps = 0;
  for (const auto& samples : sets) {
    // A sampler leaves the first step out of its count. Its lines do so only along with set-up.
    const bool has_first = !samples->is_exact && samples->totals.steps > 0 && lines.setup_us == 0;
    steps += samples->totals.steps + (has_first ? 1 : 0);
  }
  return {{"steps", steps},
          {"lines", Json::parse(lines.to_json({.row_limit = kMostLines}))},
          {"flame", flame_json(sets)},
          {"files", array_of(source, [](const auto& file) { return Json(file); })}};
}

}  // namespace stepscope::detail
