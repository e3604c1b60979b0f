#include "run_folder/sent_summary.h"

#include <array>
#include <fstream>
#include <stdexcept>

#include "base/gzip_stream.h"
#include "base/output_file.h"
#include "formats/json/decoding.h"
#include "formats/summary/summary_writer.h"
#include "run_folder/profile_assembly.h"
#include "run_folder/run_layout.h"

namespace stepscope::detail {
namespace {

/// Workers on two hosts may have the same name, so the file's heading must agree too.
bool is_written_by_its_rank(const SentSummary& summary, const std::filesystem::path& folder) {
  if (summary.worker.find('/') != std::string::npos) {
    return false;
  }
  std::array<char, 2048> start{};
  std::ifstream(folder / summary_name(summary.worker)).read(start.data(), start.size() - 1);
  const std::string identity = R"("pid":)" + std::to_string(summary.pid) + R"(,"rank":)" +
                               std::to_string(summary.rank) + ",";
  return std::string_view(start.data()).find(identity) != std::string_view::npos;
}

}  // namespace

std::string pack_summary(const ProfileData& data, const std::string& worker) {
  GzipStream gzip;
  std::string packed;
  write_summary([&](std::string_view text) { packed += gzip.compress(text); }, data, worker);
  return packed += gzip.finish();
}

Profile join_summaries(const std::vector<std::shared_ptr<const SentSummary>>& summaries) {
  InputFiles input;
  const auto keys = std::make_shared<KeyPool>();
  for (const auto& summary : summaries) {
    const std::string name = "the summary of rank " + std::to_string(summary->rank);
    try {
      input.files.push_back(
          std::move(read_recorded_file(open_memory(summary->packed), name, keys, {}).front()));
    } catch (const std::runtime_error& error) {
      input.notices.push_back(name + " is left out: " + error.what());
    }
  }
  if (input.files.empty()) {
    throw std::runtime_error("stepscope: no rank's summary could be read");
  }
  return assemble_profile(std::move(input), {});
}

std::filesystem::path kept_summary_path(const SentSummary& summary,
                                        const std::filesystem::path& folder,
                                        const std::string& worker) {
  return folder / summary_name(worker + std::string(kSentRankMark) + std::to_string(summary.rank));
}

void keep_summary(const SentSummary& summary, const std::filesystem::path& folder,
                  const std::string& worker) {
  const std::filesystem::path path = kept_summary_path(summary, folder, worker);
  if (is_written_by_its_rank(summary, folder)) {
    std::error_code never_made;  // A network disk may show the rank's own file late.
    std::filesystem::remove(path, never_made);
    return;
  }
  make_folder(folder);
  OutputFile file(path, {.keeps_disk_reserve = true});
  const ByteSourcePtr text = decode_to_utf8(open_memory(summary.packed));
  std::vector<char> piece(std::size_t{1} << 16U);
  while (const std::size_t size = text->read(piece)) {
    file.write({piece.data(), size});
  }
  file.commit();
}

}  // namespace stepscope::detail
