#pragma once

#include <stepscope/hook.h>

#include <cstdint>
#include <exception>
#include <memory>
#include <string>
#include <vector>

#include "loop/step_ledger.h"

namespace stepscope::detail {

/// Whom a callback goes to.
enum class Audience : std::uint8_t {
  all,
  due,          ///< Hooks whose trigger fired for this step.
  untriggered,  ///< For a phase outside any step, where no trigger applies.
};

/// Calls hooks in order, charges each for its time, and keeps their exceptions for later.
class HookList {
 public:
  using Callback = void (Hook::*)(Context&);

  HookList(Context& context, StepLedger& ledger) : context_(&context), ledger_(&ledger) {}

  /// `catch_up`, unless null, is called on the new hook alone.
  void add(std::shared_ptr<Hook> hook, HookOptions options, Callback catch_up);

  /// Tests each trigger once for each count, even if an empty fetch asks again.
  void test_triggers(std::int64_t steps_done) noexcept;

  void begin(Callback callback, Audience audience) noexcept;
  void end(Callback callback, Audience audience) noexcept;
  /// Enclosing hooks are not told of these calls.
  void end_unmeasured(Callback callback, Audience audience) noexcept;

  /// The name of the hook being called, or null.
  [[nodiscard]] const std::string* running_name() const {
    return running_ != nullptr ? &running_->name : nullptr;
  }
  [[nodiscard]] bool running_has_trigger() const {
    return running_ != nullptr && running_->options.trigger.is_set();
  }

  [[nodiscard]] bool has_error() const { return error_ != nullptr; }
  std::exception_ptr take_error();

 private:
  struct Entry {
    std::shared_ptr<Hook> hook;
    HookOptions options;
    std::string name;
    bool encloses = false;
    bool due = true;
  };
  using Notice = void (Hook::*)(Context&, const std::string&);

  static bool is_in(Audience audience, const Entry& entry);
  void call(Entry& entry, Callback callback, Audience audience) noexcept;
  void invoke(const Entry& entry, Callback callback) noexcept;
  void notify_enclosing(Notice notice, const Entry& entry) noexcept;
  void keep_current_exception(const Entry& entry) noexcept;

  Context* context_;
  StepLedger* ledger_;
  std::vector<Entry> entries_;
  const Entry* running_ = nullptr;
  std::int64_t tested_count_ = -1;
  std::exception_ptr error_;
};

/// Prints an exception that has no caller to go to.
void print_exception(const std::string& source, const std::exception_ptr& exception) noexcept;

}  // namespace stepscope::detail
