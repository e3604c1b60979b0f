#pragma once

#include <stepscope/console.h>
#include <stepscope/export.h>
#include <stepscope/log_file.h>
#include <stepscope/metric_log_hook.h>

#include <filesystem>

namespace stepscope {

struct TensorBoardOptions {
  std::filesystem::path log_dir = "runs";
  Console console{};
};

/// Writes metrics as TensorBoard scalars. Those of a validation pass go under "validation/".
class STEPSCOPE_API TensorBoardHook : public MetricLogHook {
 public:
  explicit TensorBoardHook(TensorBoardOptions options = {});

  [[nodiscard]] const LogFile& file() const { return file_; }

  void on_run_begin(Context& context) override;
  void on_run_end(Context& context) override;

 protected:
  void write(const MetricRecord& record) override;

 private:
  std::filesystem::path log_dir_;
  LogFile file_;
};

}  // namespace stepscope
