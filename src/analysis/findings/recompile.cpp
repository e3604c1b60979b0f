#include <algorithm>
#include <array>
#include <map>
#include <ranges>
#include <set>

#include "analysis/findings/places.h"
#include "analysis/findings/rules.h"
#include "base/text.h"

namespace stepscope::detail::rules {
namespace {

/// By `GuardKind`.
constexpr auto kAdviceForGuard = std::to_array<const char*>({
    "Keep what the guard checks the same from call to call. TORCH_LOGS=recompiles prints every "
    "guard that fails.",
    "Call the function in fewer combinations of no_grad(), autocast and eval(), or raise "
    "torch._dynamo.config.recompile_limit.",
    "Pass dynamic=True to torch.compile, or mark the sizes that vary with "
    "torch._dynamo.mark_dynamic(). Or pad inputs to a few sizes.",
    "Convert the input to one dtype and device before the call.",
    "Pass the number as a tensor, or keep it in a buffer, so that its value is not compiled in.",
    "Keep that string out of the compiled function, since each new value is compiled in. Choose "
    "between the cases outside the function, or pass a tensor in its place.",
    "Keep that Python value out of the compiled function, or pass a tensor in its place. Give "
    "lists and dictionaries the same length and keys in every call.",
    "Pass the same object, or one of the same type, in every call. Make functions and modules "
    "once, before the loop, and call torch.compile once.",
});
static_assert(kAdviceForGuard.size() == kGuardKindNames.size());

/// One function's recompiles.
struct Versions {
  /// Those that a healthy program does not have.
  std::vector<const Recompile*> faults{};
  // These leave out changes of mode.
  std::int64_t count = 0;
  std::int64_t time_ns = 0;
  StepRange steps{};
  bool hit_limit = false;

  /// `has_loop` is false if nothing followed the first step, which is then no warm-up.
  void add(const Recompile& recompile, bool has_loop) {
    if (!is_expected(recompile, has_loop)) {
      faults.push_back(&recompile);
    }
    has_other_mode_ = has_other_mode_ || recompile.kind == GuardKind::mode;
    if (recompile.kind != GuardKind::mode || recompile.hit_limit) {
      count += recompile.count - (recompile.hit_limit ? 1 : 0);
      time_ns += recompile.time_ns;
      hit_limit = hit_limit || recompile.hit_limit;
      if (recompile.step != Recompile::kUnknownStep) {
        steps.add({.first = recompile.step, .last = recompile.step});
      }
    }
  }

  /// The latest fault of the commonest kind.
  [[nodiscard]] const Recompile& typical() const {
    return **std::ranges::max_element(std::views::reverse(faults), {}, [&](const Recompile* each) {
      return std::ranges::count(faults, each->kind, &Recompile::kind);
    });
  }

 private:
  bool is_expected(const Recompile& recompile, bool has_loop) {
    const GuardKind kind = recompile.kind;
    if (recompile.hit_limit || kind == GuardKind::mode) {
      return !recompile.hit_limit;
    }
    // Layers that share their code each compile it in the first step, for their own settings.
    const bool is_argument = kind == GuardKind::text && !recompile.guard.starts_with("self.");
    if (has_loop && recompile.earlier_steps == 0 && !is_argument) {
      return true;
    }
    // torch makes a size or a number dynamic once it has seen it change, in training and in eval.
    if (kind == GuardKind::shape || kind == GuardKind::number) {
      return (made_dynamic_[kind] += recompile.count) <= (has_other_mode_ ? 2 : 1);
    }
    // The second step is the first to find the state that the step before it left.
    return recompile.earlier_steps == 1 && kind != GuardKind::text && recompile.count == 1;
  }

  bool has_other_mode_ = false;
  std::map<GuardKind, std::int64_t> made_dynamic_{};
};

std::string spoken_function(const Recompile& recompile) {
  return recompile.function.empty() ? "a model" : spoken_text(recompile.function) + "()";
}

std::string spoken_steps(StepRange steps) {
  if (steps.empty()) {
    return "";
  }
  return steps.first == steps.last
             ? ", in step " + std::to_string(steps.first)
             : ", in steps " + std::to_string(steps.first) + " to " + std::to_string(steps.last);
}

std::string about_function(const Versions& versions) {
  const Recompile& typical = versions.typical();
  return "torch.compile compiled " + spoken_function(typical) + " again " +
         counted(versions.count, "time") + spoken_steps(versions.steps) + ", which took " +
         spoken_us(to_microseconds(versions.time_ns)) + ". The guard that failed" +
         (typical.location ? " at " + spoken_place(*typical.location) + "," : "") +
         " is: " + printable(typical.guard) + "." +
         (versions.hit_limit ? " It then hit the recompile limit, so calls that fit no compiled "
                               "version fall back to eager mode."
                             : "");
}

Result from_guards(const Evidence& run) {
  std::map<std::string_view, Versions> by_function;
  for (const Recompile& recompile : run.data->compiler.recompiles) {
    by_function[function_id_in(recompile.compile_id)].add(recompile,
                                                          run.step_log.statistics.count > 1);
  }
  std::vector<const Versions*> faulty;
  std::int64_t time_ns = 0;
  for (const Versions& versions : std::views::values(by_function)) {
    if (!versions.faults.empty()) {
      faulty.push_back(&versions);
      time_ns += versions.time_ns;
    }
  }
  if (faulty.empty()) {
    return std::nullopt;
  }
  std::ranges::stable_sort(faulty, std::greater{}, [](const Versions* each) {
    return std::pair(each->hit_limit, each->time_ns);
  });
  std::string message = about_function(*faulty.front());
  if (faulty.size() > 1) {
    message += " Also, " + about_function(*faulty[1]);
  }
  if (faulty.size() > 2) {
    message += " It compiled " + counted(std::ssize(faulty) - 2, "more function") + " again.";
  }
  const Recompile& typical = faulty.front()->typical();
  const char* change = kAdviceForGuard.at(static_cast<std::size_t>(typical.kind));
  return Finding{.id = "recompile",
                 .message = message,
                 .change_in_cpp = change,
                 .change_in_python = change,
                 .location = typical.location,
                 .one_off_cost_us = to_microseconds(time_ns)};
}

/// A trace has no guards, but it has each version's region and the time spent compiling.
Result from_regions(const Evidence& run) {
  std::set<std::string_view> versions;
  std::int64_t compiling_ns = 0;
  for (const StatisticsEntry* entry : run.entries) {
    compiling_ns += is_compilation(*entry->key) ? entry->statistics.total_ns : 0;
    if (entry->key->name.starts_with(kRegionPrefix)) {
      versions.insert(entry->key->name);
    }
  }
  // A second version is usually the one for dynamic shapes, and the last.
  std::set<std::string_view> faulty;
  for (const std::string_view name : versions) {
    if (!name.ends_with("/0") && !name.ends_with("/1")) {
      faulty.insert(function_id_in(name));
    }
  }
  const std::int64_t count = std::ranges::count_if(versions, [&](std::string_view name) {
    return faulty.contains(function_id_in(name)) && !name.ends_with("/0");
  });
  if (count == 0 || compiling_ns == 0) {
    return std::nullopt;
  }
  const std::int64_t after_first_step_ns = run.one_offs.compiling_ns;
  const double cost_us = after_first_step_ns > 0
                             ? to_microseconds(after_first_step_ns)
                             : to_microseconds(compiling_ns) * static_cast<double>(count) /
                                   static_cast<double>(versions.size());
  const char* change =
      "Find the guard with stepscope run, or with TORCH_LOGS=recompiles. For a size, pass "
      "dynamic=True to torch.compile. For a Python value, pass a tensor or keep the value out of "
      "the function.";
  return Finding{
      .id = "recompile",
      .message = "torch.compile compiled code again " + counted(count, "time") +
                 ", which took about " + spoken_us(cost_us) +
                 ". The input does not say which guard failed.",
      .change_in_cpp = change,
      .change_in_python = change,
      .location = line_of_operators(
          run, [&](std::string_view name) { return faulty.contains(function_id_in(name)); }),
      .one_off_cost_us = cost_us};
}

}  // namespace

Result recompile(const Evidence& run) {
  const bool knows_guards = run.data->run.source == Source::capture || !run.data->compiler.empty();
  return knows_guards ? from_guards(run) : from_regions(run);
}

}  // namespace stepscope::detail::rules
