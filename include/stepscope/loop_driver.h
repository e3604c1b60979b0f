#pragma once

#include <stepscope/export.h>
#include <stepscope/guard.h>
#include <stepscope/loop.h>

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace stepscope {

/// Runs a `Loop` from a framework that owns the `for`, and only announces what it is doing.
///
/// Frameworks leave announcements out, so each begin first ends whatever cannot hold it, and an end
/// with nothing to end does nothing. Each call throws a hook's exception, as `Loop`'s do.
class STEPSCOPE_API LoopDriver {
 public:
  explicit LoopDriver(Loop& loop) : run_(loop.run_) {}
  LoopDriver(LoopDriver&&) noexcept = default;
  LoopDriver& operator=(LoopDriver&&) noexcept = default;
  /// A step or pass that is still open ends as an interrupted one.
  ~LoopDriver();

  void begin_epoch();
  void end_epoch();

  /// The fetch lasts until `begin_step`. If a pass or an end comes first, it was an empty one.
  void begin_fetch();
  void begin_step();
  /// Also ends an open pass, phase or fetch.
  void end_step();

  void begin_phase(std::string_view name);
  void end_phase(std::string_view name);

  /// Inside an open pass, it does nothing.
  void begin_validation();
  void end_validation();

 private:
  void drop_fetch();

  std::shared_ptr<detail::Run> run_;
  Guard epoch_;
  Guard fetch_;
  Guard step_;
  Guard pass_;
  std::vector<std::pair<std::string, Guard>> phases_;
  bool fetching_ = false;
};

}  // namespace stepscope
