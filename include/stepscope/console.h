#pragma once

#include <stepscope/export.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <iosfwd>
#include <set>
#include <string>
#include <string_view>

namespace stepscope {

/// Where a hook's text for people goes.
class STEPSCOPE_API Console {
 public:
  using Write = std::function<void(std::string_view)>;
  using Columns = std::function<std::size_t()>;

  /// Standard error.
  Console();
  /// The stream must outlive the loop.
  Console(std::ostream& stream);
  /// If `write` throws a `std::runtime_error`, that is said on standard error, and this console
  /// falls silent.
  explicit Console(Write write, Columns columns = {});

  /// For a run's begin: starts afresh, in this process. A child forked later writes nothing.
  void open();

  /// The terminal's width, or 0 if this is no terminal.
  [[nodiscard]] std::size_t columns() const;

  /// Takes the place of any progress bar.
  void print(std::string_view text);
  /// "stepscope: MESSAGE", made printable, on a line of its own.
  void say(std::string_view message);
  /// Only the first message on each topic.
  void say_once(const std::string& topic, std::string_view message);

 private:
  Write write_;
  Columns columns_;
  std::int64_t process_;
  bool has_failed_ = false;
  std::set<std::string> topics_;
};

}  // namespace stepscope
