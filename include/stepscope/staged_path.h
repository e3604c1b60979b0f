#pragma once

#include <stepscope/export.h>

#include <filesystem>
#include <string>
#include <system_error>

namespace stepscope {

/// A hidden place for other code to write a file or folder, which gets its name only when whole and
/// on disk. Failures throw.
class STEPSCOPE_API StagedPath {
 public:
  /// Makes `folder`.
  StagedPath(std::filesystem::path folder, std::string stem, std::string extension);
  StagedPath(const StagedPath&) = delete;
  StagedPath& operator=(const StagedPath&) = delete;
  /// Removes whatever was not committed.
  ~StagedPath();

  /// Where to write. Nothing is there yet.
  [[nodiscard]] std::filesystem::path path() const { return stage_ / (stem_ + extension_); }

  /// Returns the final path. It replaces nothing: a name that is taken gets "-2", and so on.
  std::filesystem::path commit();

 private:
  void check_written() const;
  void check(std::error_code error) const;

  std::filesystem::path folder_;
  std::string stem_;
  std::string extension_;
  std::filesystem::path stage_;
};

/// Deletes a file or folder, so that no part of it is ever left under its name.
STEPSCOPE_API std::error_code discard(const std::filesystem::path& path);

}  // namespace stepscope
