#include "analysis/render/prometheus_file.h"

#include <cstdio>
#include <exception>
#include <string>
#include <utility>

#include "analysis/render/prometheus_text.h"
#include "base/output_file.h"

namespace stepscope::detail {

void PrometheusFile::write(const ProfileData& data) {
  if (const StepSums all = sums_of(data.step_log, data.step_log.wall); all.steps > written_.steps) {
    recent_ = all.since(written_);
    written_ = all;
  }
  std::filesystem::path path = path_;
  if (data.run.world_size > 1 || data.run.rank > 0) {
    path.replace_extension(".rank" + std::to_string(data.run.rank) + path_.extension().string());
  }
  make_folder(path.parent_path());
  OutputFile file(path, {.keeps_disk_reserve = true});
  file.write(prometheus_text(data, recent_, path_.stem()));
  file.commit();
}

void PrometheusFile::refresh(const ProfileData& data) noexcept {
  try {
    write(data);
    is_failing_ = false;
  } catch (const std::exception& error) {
    if (!std::exchange(is_failing_, true)) {
      std::fprintf(stderr, "%s; training goes on\n", error.what());
    }
  }
}

}  // namespace stepscope::detail
