#include "capture/injected/settings.h"

#include <unistd.h>

#include <charconv>
#include <cstdlib>
#include <memory>
#include <optional>
#include <set>
#include <utility>

#include "base/run_protocol.h"
#include "capture/session/process.h"
#include "model/memory_use.h"

namespace stepscope::injected {
namespace {

std::string text_of(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr ? value : "";
}

bool is_on(const char* variable) {
  return std::getenv(variable) != nullptr;
}

/// Nothing for a negative number, or other text.
template <class Number>
std::optional<Number> number_in(const char* variable) {
  const std::string text = text_of(variable);
  const char* end = text.data() + text.size();
  Number number{};
  const auto [rest, error] = std::from_chars(text.data(), end, number);
  return error == std::errc() && rest == end && number >= 0 ? std::optional(number) : std::nullopt;
}

std::shared_ptr<const detail::RunCommand> read_command(detail::RunCommand command) {
  command.id = text_of(kTagVariable);
  command.scratch_folders = {text_of(kScratchVariable)};
  command.has_requests = is_on(kRequestVariable);
  if (is_on(kSpareScratchVariable)) {
    command.scratch_folders.emplace_back(text_of(kSpareScratchVariable));
  }
  return std::make_shared<const detail::RunCommand>(std::move(command));
}

}  // namespace

Settings read_settings(detail::RunCommand command) {
  // A server's first requests are no measure of its memory.
  const bool follows_first_steps = !is_on(kMemoryVariable) && !is_on(kRequestVariable);
  return {
      .options = {.profile_memory = is_on(kMemoryVariable),
                  .with_flops = is_on(kFlopsVariable),
                  .with_stack = is_on(kStackVariable),
                  .output_dir = text_of(kOutputVariable),
                  .trace_per = is_on(kNoTracesVariable) ? TracePer::none : TracePer::step,
                  .gzip = is_on(kGzipVariable),
                  .overhead_budget = number_in<double>(kBudgetVariable),
                  .activities = is_on(kHostOnlyVariable) ? std::set{ProfilerActivity::cpu}
                                                         : std::set<ProfilerActivity>(),
                  .worker_name = detail::host_name() + "_" + std::to_string(::getpid()) + "_" +
                                 text_of(kTagVariable),
                  .peak = {.flops_per_second = number_in<double>(kPeakFlopsVariable).value_or(0)},
                  .thin_traces = !is_on(kEveryStepVariable),
                  .sample_rate =
                      number_in<double>(kSampleRateVariable).value_or(kDefaultSampleRate),
                  .with_source = !is_on(kNoSourceVariable),
                  .with_mfu = true,
                  .prometheus_file = text_of(kPrometheusVariable),
                  .memory_steps = follows_first_steps ? detail::kFirstMemorySteps : 0,
                  .run_command = read_command(std::move(command))},
      .step_marker = text_of(kMarkerVariable),
      .request = text_of(kRequestVariable)};
}

}  // namespace stepscope::injected
