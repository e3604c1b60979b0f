#include "analysis/render/prometheus_text.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <utility>

#include "analysis/throughput/tracker_metrics.h"
#include "base/text.h"

namespace stepscope::detail {
namespace {

struct Gauge {
  const char* metric;  ///< As in `tracker_metrics`.
  const char* help;
};

constexpr auto kGauges = std::to_array<Gauge>({
    {.metric = "step_seconds", .help = "The mean time of the latest steps."},
    {.metric = "data_wait_seconds", .help = "Their mean wait for data."},
    {.metric = "steps_per_second", .help = "The rate of the latest steps."},
    {.metric = "flops_per_second", .help = "Floating-point operations a second."},
    {.metric = "mfu", .help = "Model FLOPs utilisation, as a fraction of the peak."},
    {.metric = "peak_memory_bytes", .help = "The most resident memory that the process has had."},
    {.metric = "peak_device_memory_bytes", .help = "The most that tensors took on the device."},
    {.metric = "overhead", .help = "The cost of profiling, as a fraction of the time in steps."},
});

/// `printable` leaves no line end to escape.
std::string prometheus_label(std::string_view name, std::string_view value) {
  std::string text = std::string(name) + "=\"";
  for (const char character : printable(value)) {
    text.append(character == '\\' || character == '"' ? "\\" : "").push_back(character);
  }
  return text + '"';
}

class PrometheusText {
 public:
  explicit PrometheusText(std::string labels) : labels_(std::move(labels)) {}

  /// The samples of one metric must be added one after another.
  void add(const std::string& metric, std::string_view help, double value,
           const std::string& label = {}) {
    const std::string name = "stepscope_" + metric;
    if (std::exchange(last_metric_, metric) != metric) {
      text_ += "# HELP " + name + ' ' + std::string(help) + "\n# TYPE " + name +
               (metric.ends_with("_total") ? " counter\n" : " gauge\n");
    }
    text_ += name + '{' + labels_ + (label.empty() ? "" : ",") + label + "} " +
             (std::isfinite(value) ? format_number(value) : "NaN") + '\n';
  }

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string labels_;
  std::string last_metric_;
  std::string text_;
};

}  // namespace

std::string prometheus_text(const ProfileData& data, const StepSums& recent,
                            const std::string& run_name) {
  const auto seconds = [](std::int64_t time_ns) { return static_cast<double>(time_ns) / 1e9; };
  const StepLog& log = data.step_log;
  PrometheusText out(prometheus_label("run", run_name) + ',' +
                     prometheus_label("rank", std::to_string(data.run.rank)));
  out.add("running", "1 until the run has ended.", data.status.state == RunState::running ? 1 : 0);
  out.add("updated_timestamp_seconds", "When these figures were taken, in Unix time.",
          seconds(data.as_of_ns + data.run.unix_offset_ns));
  out.add("steps_total", "The steps that have ended.", static_cast<double>(log.statistics.count));
  for (const auto& [name, amount] : log.counts.sums()) {
    out.add("counted_total", "What the steps counted, such as tokens.", amount,
            prometheus_label("name", name));
  }
  for (const auto& [name, part] : kWallParts) {
    out.add("wall_seconds_total", "The run's time, by what it was spent on.",
            seconds(log.wall.*part), prometheus_label("part", name));
  }
  const std::map<std::string, double> metrics = tracker_metrics(recent, figures_of(data));
  for (const Gauge& gauge : kGauges) {
    if (const auto metric = metrics.find(gauge.metric); metric != metrics.end()) {
      out.add(gauge.metric, gauge.help, metric->second);
    }
  }
  for (const auto& [name, amount] : recent.counts.sums()) {
    if (const auto rate = metrics.find(name + "_per_second"); rate != metrics.end()) {
      out.add("counted_per_second", "The rate of each count in the latest steps.", rate->second,
              prometheus_label("name", name));
    }
  }
  if (!log.loss.points().empty()) {
    out.add("loss", "The latest loss, or the mean of the latest.", log.loss.points().back().mean);
  }
  return out.text();
}

}  // namespace stepscope::detail
