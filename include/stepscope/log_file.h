#pragma once

#include <stepscope/console.h>
#include <stepscope/export.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <iosfwd>
#include <memory>
#include <string>
#include <string_view>

namespace stepscope {

/// A file that a hook appends whole records to, unbuffered, so they outlive a killed process.
///
/// A failure is not thrown: it is said on the console and pauses the log. Records then wait in
/// memory, up to 4 MiB, and each new one tries again. A file that someone deletes, replaces or cuts
/// short is made again. The last 5% of a disk is never taken. A forked child writes nothing.
class STEPSCOPE_API LogFile {
 public:
  /// Fits a line, without its line end, that was made for an earlier header to the new one.
  using FitLine = std::function<void(std::string& line)>;

  /// `owner` names the hook in messages.
  LogFile(std::string owner, Console console);
  LogFile(const LogFile&) = delete;
  LogFile& operator=(const LogFile&) = delete;
  ~LogFile();

  /// Makes the folders. If `log.csv` has content or is in use, it takes `log-2.csv`, and so on.
  void open(const std::filesystem::path& path);
  /// Sets what the file begins with, each time that it is made. Changing the header rewrites the
  /// file, whose records must then be lines, through `fit`; a stream gets the new header instead.
  void set_header(std::string header, FitLine fit = {});
  void append(std::string_view record);
  /// Replaces the file, all at once, with what `edit` writes. Not for a stream. A rewrite that
  /// fails is not tried again.
  void rewrite(const std::function<void(std::istream& old, const Console::Write& write)>& edit);
  /// Tries once more to write the records that wait, and says how many were lost.
  void close();

  /// True from `open` to `close`, also while the log is paused.
  [[nodiscard]] bool is_open() const;
  /// A pipe or a device.
  [[nodiscard]] bool is_stream() const;
  [[nodiscard]] const std::filesystem::path& path() const;
  /// Empty unless the last try to write failed.
  [[nodiscard]] const std::string& error() const;
  /// Records that did not fit in memory during a pause, or were still unwritten at `close`.
  [[nodiscard]] std::int64_t lost_records() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace stepscope
