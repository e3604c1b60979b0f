#pragma once

#include <stepscope/console.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <iosfwd>
#include <string_view>

namespace stepscope::detail {

/// An open file, pipe or device that takes each piece of text whole or not at all, and stays out
/// of the disk's reserve. Failures throw `std::system_error`, and raise no signal.
class AppendFile {
 public:
  using Edit = std::function<void(std::istream& old, const Console::Write& write)>;

  /// Makes the folders. If `log.csv` has content or is in use, it takes `log-2.csv`, and so on.
  explicit AppendFile(const std::filesystem::path& wanted);
  AppendFile(const AppendFile&) = delete;
  AppendFile& operator=(const AppendFile&) = delete;
  ~AppendFile();

  void append(std::string_view bytes);
  /// Replaces the file, all at once, with what `edit` writes. Not for a stream.
  void rewrite(const Edit& edit);
  /// Unlocks and closes. Some file systems report a failed write only here.
  void close();

  /// Whether the path no longer leads to what was written. Writes would still succeed, but into a
  /// deleted file, or after text that is not ours.
  [[nodiscard]] bool was_disturbed() const;
  [[nodiscard]] bool is_stream() const { return is_stream_; }
  [[nodiscard]] bool is_empty() const { return size_ == 0; }
  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  bool claim();
  void note_inode();
  void check_room(std::uint64_t bytes) const;
  void check(bool succeeded) const;

  std::filesystem::path path_;
  int descriptor_ = -1;
  std::uint64_t inode_ = 0;
  std::uint64_t size_ = 0;
  bool is_stream_ = false;
  bool tells_status_ = true;
};

}  // namespace stepscope::detail
