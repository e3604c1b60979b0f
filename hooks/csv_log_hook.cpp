#include <stepscope/hooks/csv_log_hook.h>

#include <stepscope/text.h>

#include <algorithm>
#include <array>
#include <stdexcept>
#include <string_view>
#include <utility>
#include <vector>

namespace stepscope {
namespace {

constexpr std::size_t kMostColumns = 1000;
constexpr std::string_view kFixedTitles = "step,epoch,split,seconds";

std::string title_of(const std::string& metric) {
  const auto fixed = std::array{"step", "epoch", "split", "seconds"};
  const bool is_taken =
      std::ranges::find(fixed, metric) != fixed.end() || metric.starts_with("metric:");
  return csv_field(is_taken ? "metric:" + metric : metric);
}

}  // namespace

CsvLogHook::CsvLogHook(CsvLogOptions options)
    : options_(std::move(options)), file_("CsvLogHook", options_.console) {
  if (!options_.path.has_filename()) {
    throw std::invalid_argument("stepscope: the path \"" + printable(options_.path.string()) +
                                R"(" names no file; give one such as "metrics.csv")");
  }
}

void CsvLogHook::on_run_begin(Context& context) {
  MetricLogHook::on_run_begin(context);
  header_.clear();
  columns_.clear();
  options_.console.open();
  file_.open(options_.path);
}

void CsvLogHook::on_run_end(Context& context) {
  MetricLogHook::on_run_end(context);
  add_columns({});  // A run with no metrics still leaves a header.
  file_.close();
}

void CsvLogHook::write(const MetricRecord& record) {
  add_columns(record);
  std::vector<std::string> cells(columns_.size());
  for (const auto& [metric, value] : record.metrics) {
    if (const auto column = columns_.find(metric); column != columns_.end()) {
      cells[column->second] = format_number(value);
    }
  }
  std::string row = std::to_string(record.step) + ',' + std::to_string(record.epoch) +
                    (record.is_validation ? ",validation," : ",training,") +
                    format_number(record.run_duration.count());
  for (const std::string& cell : cells) {
    row.append(",").append(cell);
  }
  file_.append(row + '\n');
}

void CsvLogHook::add_columns(const MetricRecord& record) {
  std::string titles;
  for (const auto& [metric, value] : record.metrics) {
    if (columns_.contains(metric)) {
      continue;
    }
    if (columns_.size() < kMostColumns) {
      columns_.emplace(metric, columns_.size());
      titles += ',' + title_of(metric);
    } else {
      options_.console.say_once("columns", "CsvLogHook has " + std::to_string(kMostColumns) +
                                               " metrics, so it leaves out \"" + metric +
                                               "\" and later new ones");
    }
  }
  if (!header_.empty() && titles.empty()) {
    return;
  }
  header_.append(header_.empty() ? kFixedTitles : "").append(titles);
  const auto commas = std::ranges::count(kFixedTitles, ',') + std::ssize(columns_);
  file_.set_header(header_ + '\n', [commas](std::string& row) {
    for (auto count = std::ranges::count(row, ','); count < commas; ++count) {
      row += ',';
    }
  });
}

}  // namespace stepscope
