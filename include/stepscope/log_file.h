#pragma once

#include <stepscope/console.h>
#include <stepscope/export.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <iosfwd>
#include <string>
#include <string_view>

namespace stepscope {

/// A file that a hook appends whole records to, unbuffered, so they outlive a killed process.
///
/// A failure is not thrown: it is said on the console and closes the file, and a closed file takes
/// nothing. A forked child writes nothing.
class STEPSCOPE_API LogFile {
 public:
  /// `owner` names the hook in the message.
  LogFile(std::string owner, Console console);
  LogFile(const LogFile&) = delete;
  LogFile& operator=(const LogFile&) = delete;
  ~LogFile();

  /// Makes the folders. If `log.csv` has content or is in use, it takes `log-2.csv`, and so on.
  void open(const std::filesystem::path& path);
  void append(std::string_view record);
  /// Replaces the file, all at once, with what `edit` writes. Not for a stream.
  void rewrite(const std::function<void(std::istream& old, const Console::Write& write)>& edit);
  void close();

  [[nodiscard]] bool is_open() const;
  /// A pipe or a device.
  [[nodiscard]] bool is_stream() const { return is_stream_; }
  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  /// Empty unless writing failed.
  [[nodiscard]] const std::string& error() const { return error_; }

 private:
  bool claim();
  void attempt(const std::function<void()>& action);
  void check(bool succeeded) const;

  std::string owner_;
  Console console_;
  std::filesystem::path path_;
  std::string error_;
  int descriptor_ = -1;
  std::int64_t process_ = 0;
  std::uint64_t size_ = 0;
  bool is_stream_ = false;
};

}  // namespace stepscope
