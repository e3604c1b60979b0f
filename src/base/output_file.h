#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string_view>

#include "base/compressor.h"

namespace stepscope::detail {

struct OutputFileOptions {
  Compression compression = Compression::none;
  /// Where the file lies while it is being written. Empty: beside its final name.
  std::filesystem::path scratch_folder{};
  bool replaces = true;  ///< If not, and the name is taken, `commit` fails with `EEXIST`.
  /// For what is written unasked, beside training: it fails rather than take a disk's last 5%.
  bool keeps_disk_reserve = false;
};

/// A file that appears under its name only when whole. Failures throw `std::system_error`.
class OutputFile {
 public:
  OutputFile(std::filesystem::path path, const OutputFileOptions& options);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  /// Removes what was written, unless it was committed.
  ~OutputFile();

  /// Not buffered: give it large pieces.
  void write(std::string_view bytes);

  /// Returns the size on disk.
  std::uint64_t commit();

 private:
  void write_raw(std::string_view bytes);
  void open_named_scratch();
  void name_scratch();
  [[noreturn]] void fail(int error) const;

  std::filesystem::path path_;
  std::filesystem::path scratch_folder_;  ///< Empty when writing straight to a pipe or device.
  std::filesystem::path scratch_path_;    ///< Empty while the file has no name.
  std::unique_ptr<Compressor> compressor_;
  bool replaces_;
  bool keeps_disk_reserve_;
  int descriptor_ = -1;
  std::uint64_t size_ = 0;
};

/// A file in `folder` that vanishes with the process unless `link_unnamed` names it. -1 where the
/// file system cannot do that.
int open_unnamed(const std::filesystem::path& folder);
/// Returns 0 or an `errno`, which is `EEXIST` if the name is taken.
int link_unnamed(int descriptor, const std::filesystem::path& path);

/// Returns 0, or the `errno` that stopped it.
int write_all(int descriptor, std::string_view bytes);

/// Throws "cannot write PATH: CAUSE".
[[noreturn]] void throw_write_error(const std::filesystem::path& path, std::error_code error);

/// A file that the user named, compressed as its name says. `example` is a name to suggest.
OutputFile open_export(const std::filesystem::path& path, const char* example,
                       bool keeps_disk_reserve = false);

/// Makes `folder` and its parents, or throws as `throw_write_error`.
void make_folder(const std::filesystem::path& folder);

}  // namespace stepscope::detail
