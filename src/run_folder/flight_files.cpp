#include "run_folder/flight_files.h"

#include <algorithm>

#include "base/paths.h"
#include "formats/flight/reading.h"

namespace stepscope::detail {

RunPart part_of_flight_file(const std::filesystem::path& path) {
  const FlightHeader header = read_flight_file(path, read_flight_header);
  return {.run = run_of(header),
          .start_ns = header.start_ns + header.unix_offset_ns,
          .end_ns = std::clamp(header.heartbeat_ns, header.start_ns, kLatestFlightNs) +
                    header.unix_offset_ns,
          .source = RunPart::Source::flight_recorder};
}

std::vector<std::filesystem::path> flight_files_in(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> files = files_in(folder);
  std::erase_if(files, [](const auto& file) { return file.extension() != kFlightSuffix; });
  return files;
}

}  // namespace stepscope::detail
