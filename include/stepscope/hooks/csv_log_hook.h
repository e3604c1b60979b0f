#pragma once

#include <stepscope/console.h>
#include <stepscope/export.h>
#include <stepscope/log_file.h>
#include <stepscope/metric_log_hook.h>

#include <cstddef>
#include <filesystem>
#include <map>
#include <string>

namespace stepscope {

struct CsvLogOptions {
  std::filesystem::path path = "metrics.csv";
  Console console{};
};

/// Writes a row for each step and validation pass, with a column for each metric.
class STEPSCOPE_API CsvLogHook : public MetricLogHook {
 public:
  explicit CsvLogHook(CsvLogOptions options = {});

  [[nodiscard]] const LogFile& file() const { return file_; }

  void on_run_begin(Context& context) override;
  void on_run_end(Context& context) override;

 protected:
  void write(const MetricRecord& record) override;

 private:
  void add_columns(const MetricRecord& record);

  CsvLogOptions options_;
  LogFile file_;
  std::string header_;  ///< As written, without its line end. Empty before the first row.
  std::map<std::string, std::size_t> columns_;
};

}  // namespace stepscope
