#include "analysis/render/whole_run_text.h"

#include "analysis/findings/evidence.h"
#include "base/text.h"
#include "model/key.h"

namespace stepscope::detail {

std::string step_time_line(const RankAnalysis& rank, const std::string& title) {
  if (!rank.step_times) {
    return "";
  }
  const StepTimeSummary& times = *rank.step_times;
  return title + ": median " + spoken_us(times.p50) + ", mean " + spoken_us(times.mean) + ", p95 " +
         spoken_us(times.p95) + ", p99 " + spoken_us(times.p99) + ", max " + spoken_us(times.max);
}

std::string other_times_line(const RankAnalysis& rank) {
  std::vector<std::string> parts;
  const auto add = [&](std::string_view name, double time_us, const std::string& detail = {}) {
    if (time_us > 0) {
      parts.push_back(std::string(name) + ' ' + spoken_us(time_us) + detail);
    }
  };
  const auto times = [](const Occurrences& each) {
    return " (" + counted(each.count, "time") + ")";
  };
  add(name_of(Outside::setup), rank.setup_us);
  add(kValidationName, rank.validation.time_us, times(rank.validation));
  add(kCheckpointPhase, rank.checkpoints.time_us, times(rank.checkpoints));
  add(name_of(Outside::between_steps), rank.between_steps_us);
  add(name_of(Outside::teardown), rank.teardown_us);
  return parts.empty() ? "" : "Other time, in all: " + listed(parts);
}

std::vector<std::string> whole_run_lines(const RankAnalysis& rank) {
  std::vector<std::string> lines{
      rank.step_rule.empty() ? "" : "A step is " + printable(rank.step_rule) + '.',
      step_time_line(rank), other_times_line(rank)};
  std::erase(lines, "");
  return lines;
}

}  // namespace stepscope::detail
