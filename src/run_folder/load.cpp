#include <stepscope/load.h>

#include "formats/json/refusal.h"
#include "run_folder/profile_assembly.h"

namespace stepscope {

Profile load(const std::filesystem::path& path, const LoadOptions& options) {
  detail::check_peak(options.peak);
  detail::InputFiles input =
      detail::read_input(path, {.read = {.python_frames_as_rows = options.python_frames_as_rows},
                                .skips_summarised_traces = !options.with_events,
                                .on_progress = options.on_progress,
                                .run = options.run,
                                .allows_empty = options.allows_empty});
  try {
    return detail::assemble_profile(std::move(input), options);
  } catch (const detail::Refusal&) {
    detail::rethrow_for_file(path);
  }
}

}  // namespace stepscope
