#include "loop/hook_list.h"

#include <algorithm>
#include <cstdio>
#include <ranges>
#include <stdexcept>
#include <utility>

namespace stepscope::detail {

void HookList::add(std::shared_ptr<Hook> hook, HookOptions options, Callback catch_up) {
  if (!hook) {
    throw std::invalid_argument("stepscope: the hook is null; make it with std::make_shared");
  }
  Entry entry{.hook = std::move(hook), .options = std::move(options), .name = {}};
  entry.name = entry.hook->name();
  entry.encloses = entry.hook->encloses_other_hooks();
  if (std::ranges::find(entries_, entry.hook, &Entry::hook) != entries_.end()) {
    throw std::invalid_argument("stepscope: this " + entry.name +
                                " is in the loop already; add each hook once");
  }
  const auto order = [](const Entry& of) { return std::pair(!of.encloses, of.options.priority); };
  const auto place = std::ranges::upper_bound(entries_, order(entry), {}, order);
  Entry& added = *entries_.insert(place, std::move(entry));
  tested_count_ = -1;
  if (catch_up != nullptr) {
    call(added, catch_up, Audience::all);
  }
}

void HookList::test_triggers(std::int64_t steps_done) noexcept {
  if (std::exchange(tested_count_, steps_done) == steps_done) {
    return;
  }
  for (Entry& entry : entries_) {
    try {
      entry.due = entry.options.trigger(steps_done);
    } catch (...) {
      entry.due = false;
      keep_current_exception(entry);
    }
  }
}

void HookList::begin(Callback callback, Audience audience) noexcept {
  for (Entry& entry : entries_) {
    call(entry, callback, audience);
  }
}

void HookList::end(Callback callback, Audience audience) noexcept {
  for (Entry& entry : std::views::reverse(entries_)) {
    call(entry, callback, audience);
  }
}

void HookList::end_unmeasured(Callback callback, Audience audience) noexcept {
  for (const Entry& entry : std::views::reverse(entries_)) {
    if (is_in(audience, entry)) {
      const Entry* outer = std::exchange(running_, &entry);
      invoke(entry, callback);
      running_ = outer;
    }
  }
}

std::exception_ptr HookList::take_error() {
  return std::exchange(error_, nullptr);
}

bool HookList::is_in(Audience audience, const Entry& entry) {
  return audience == Audience::all ||
         (audience == Audience::due ? entry.due : !entry.options.trigger.is_set());
}

void HookList::call(Entry& entry, Callback callback, Audience audience) noexcept {
  if (!is_in(audience, entry)) {
    return;
  }
  // A hook may call back into the loop, to validate for instance, so calls can nest.
  const Entry* outer = std::exchange(running_, &entry);
  ledger_->charge_to(Account::hook, entry.name);
  notify_enclosing(&Hook::on_hook_begin, entry);
  invoke(entry, callback);
  notify_enclosing(&Hook::on_hook_end, entry);
  running_ = outer;
}

void HookList::invoke(const Entry& entry, Callback callback) noexcept {
  try {
    (*entry.hook.*callback)(*context_);
  } catch (...) {
    keep_current_exception(entry);
  }
}

void HookList::notify_enclosing(Notice notice, const Entry& entry) noexcept {
  if (entry.encloses) {
    return;
  }
  for (const Entry& enclosing : entries_) {
    if (!enclosing.encloses) {
      break;
    }
    try {
      (*enclosing.hook.*notice)(*context_, entry.name);
    } catch (...) {
      keep_current_exception(enclosing);
    }
  }
}

void HookList::keep_current_exception(const Entry& entry) noexcept {
  if (error_) {
    print_exception(entry.name, std::current_exception());  // Only one can be rethrown.
  } else {
    error_ = std::current_exception();
  }
}

void print_exception(const std::string& source, const std::exception_ptr& exception) noexcept {
  try {
    std::rethrow_exception(exception);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "stepscope: %s threw: %s\n", source.c_str(), error.what());
  } catch (...) {
    std::fprintf(stderr, "stepscope: %s threw something that is not a std::exception\n",
                 source.c_str());
  }
}

}  // namespace stepscope::detail
