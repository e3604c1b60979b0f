#include <stepscope/key_averages.h>

#include <algorithm>
#include <utility>

#include "tables/table.h"

namespace stepscope {

KeyAverages::KeyAverages(std::shared_ptr<const detail::Table> table) : table_(std::move(table)) {}

const std::vector<KeyAverage>& KeyAverages::rows() const {
  return table_->rows;
}

std::int64_t KeyAverages::recorded_steps() const {
  return table_->footer.recorded_steps;
}

double KeyAverages::self_cpu_time_total() const {
  return table_->self_cpu_time_total;
}

double KeyAverages::self_device_time_total() const {
  return table_->self_device_time_total;
}

double KeyAverages::compilation_time() const {
  return table_->footer.compilation_us;
}

KeyAverage KeyAverages::total_average() const {
  KeyAverage total{.key = "Total"};
  for (const KeyAverage& row : rows()) {
    total.min = total.count == 0 ? row.min : std::min(total.min, row.min);
    total.max = std::max(total.max, row.max);
    total.count += row.count;
    total.cpu_time_total += row.cpu_time_total;
    total.self_cpu_time_total += row.self_cpu_time_total;
    total.cpu_time = total.cpu_time_total / static_cast<double>(total.count);
    total.cpu_memory_usage += row.cpu_memory_usage;
    total.self_cpu_memory_usage += row.self_cpu_memory_usage;
    total.device_time_total += row.device_time_total;
    total.self_device_time_total += row.self_device_time_total;
    total.device_time = total.device_time_total / static_cast<double>(total.count);
    total.device_memory_usage += row.device_memory_usage;
    total.self_device_memory_usage += row.self_device_memory_usage;
    total.allocated_bytes += row.allocated_bytes;
    total.self_allocated_bytes += row.self_allocated_bytes;
    total.freed_bytes += row.freed_bytes;
    total.peak_bytes = std::max(total.peak_bytes, row.peak_bytes);
    for (const auto count : {&KeyAverage::flops, &KeyAverage::bytes_moved}) {
      if (const std::optional<double>& own = row.*count) {
        total.*count = (total.*count).value_or(0) + *own;
      }
    }
  }
  return total;
}

const std::vector<std::string>& KeyAverages::warnings() const {
  return table_->footer.warnings;
}

std::string KeyAverages::table(const TableOptions& options) const {
  return detail::render_text(*table_, options);
}

std::string KeyAverages::to_markdown(const TableOptions& options) const {
  return detail::render_markdown(*table_, options);
}

std::string KeyAverages::to_html(const TableOptions& options) const {
  return detail::render_html(*table_, options);
}

std::string KeyAverages::to_json(const TableOptions& options) const {
  return detail::render_json(*table_, options);
}

std::string KeyAverages::to_csv(const TableOptions& options) const {
  return detail::render_csv(*table_, options);
}

}  // namespace stepscope
