#include <stepscope/key_averages.h>

#include <utility>

#include "profile/table.h"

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

const std::vector<std::string>& KeyAverages::warnings() const {
  return table_->footer.warnings;
}

std::string KeyAverages::table(const TableOptions& options) const {
  return detail::render_text(*table_, options);
}

std::string KeyAverages::to_markdown(const TableOptions& options) const {
  return detail::render_markdown(*table_, options);
}

std::string KeyAverages::to_json(const TableOptions& options) const {
  return detail::render_json(*table_, options);
}

std::string KeyAverages::to_csv(const TableOptions& options) const {
  return detail::render_csv(*table_, options);
}

}  // namespace stepscope
