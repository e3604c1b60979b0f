#include "capture/stacks/native_names.h"

#include <cpptrace/basic.hpp>
#include <cpptrace/utils.hpp>

#include <atomic>
#include <filesystem>
#include <map>
#include <ranges>
#include <tuple>

#include "base/background_thread.h"
#include "base/text.h"
#include "capture/operators/aten_names.h"
#include "capture/stacks/native_origin.h"
#include "capture/stacks/stack_locks.h"
#include "capture/stacks/symbol_table.h"
#include "model/samples.h"

namespace stepscope::detail {
namespace {

struct NamedModule {
  explicit NamedModule(const Module& module) : symbols(module), origin(origin_of_module(module)) {}

  SymbolTable symbols;
  Origin origin;
};

/// Under `names_mutex`.
struct NativeNames {
  std::map<const Module*, NamedModule> modules;
  /// By path. cpptrace keeps the debug information that it first read there.
  std::map<std::string, std::string> first_heads;
  std::map<std::pair<const Module*, Address>, std::shared_ptr<const FrameNames>> known;
};

constinit std::atomic<std::int64_t> reading_ns{0};

/// Without template arguments or parameters.
std::string function_name(const std::string& demangled) {
  constexpr std::size_t kLongest = 200;
  constexpr std::string_view kUnnamed = "(anonymous namespace)::";
  std::string name = cpptrace::prune_symbol(demangled);
  if (const std::size_t at = name.find(kUnnamed); at != std::string::npos) {
    name.erase(at, kUnnamed.size());
  }
  return shortened(valid_utf8(name), kLongest);
}

Phase phase_of_function(const Location& location) {
  const std::string& name = location.function;
  if (name.starts_with("torch::data::") ||
      location.file.find("/include/torch/data/") != std::string::npos) {
    return Phase::data;
  }
  if (name.starts_with("torch::optim::")) {
    return Phase::optimizer;
  }
  return name == "torch::autograd::Engine::evaluate_function" ||
                 name.starts_with("torch::autograd::Engine::execute")
             ? Phase::backward
             : Phase::none;
}

/// `at::_ops` joins an operator's name and its overload's, as in "add_Tensor" and "add__Tensor".
std::string operator_for_symbol(const std::string& symbol) {
  for (std::size_t end = symbol.size(); end != std::string::npos && end > 0;
       end = symbol.rfind('_', end - 1)) {
    const std::string name = std::string(kAtenPrefix) + symbol.substr(0, end);
    if (is_aten_operator(name, symbol.substr(std::min(end + 1, symbol.size())))) {
      return name;
    }
  }
  return std::string(kAtenPrefix) + symbol;
}

/// The name of the operator or backward node that this function is the entry to, or nothing.
std::string operator_entered_by(std::string_view function) {
  if (function.starts_with("torch::inductor::AOTIModelContainerRunner") &&
      function.ends_with("::run_impl")) {
    return std::string(kAotModel);
  }
  const auto between = [&](std::string_view start, std::string_view end) {
    return function.starts_with(start) && function.ends_with(end) &&
                   function.size() > start.size() + end.size()
               ? std::string(
                     function.substr(start.size(), function.size() - start.size() - end.size()))
               : "";
  };
  const std::string symbol = between("at::_ops::", "::call");
  return symbol.empty() ? between("torch::autograd::generated::", "::apply")
                        : operator_for_symbol(symbol);
}

/// Outermost first. Empty if the debug information has no line for it.
std::vector<Location> lines_at(const NamedModule& named, const NativeFrame& frame) {
  const cpptrace::object_trace trace{{{.raw_address = frame.address,
                                       .object_address = frame.address - frame.module->bias,
                                       .object_path = named.symbols.path()}}};
  const cpptrace::stacktrace calls = trace.resolve();
  std::vector<Location> lines;
  for (const cpptrace::stacktrace_frame& call : std::views::reverse(calls.frames)) {
    if (call.line.value_or(0) > 0) {
      lines.push_back(
          {.file = valid_utf8(std::filesystem::path(call.filename).lexically_normal().string()),
           .line = call.line.value(),
           .function = function_name(call.symbol)});
    }
  }
  return lines;
}

FrameNames find_names(const NamedModule& named, const NativeFrame& frame, std::string_view symbol,
                      bool has_lines) {
  const std::string& path = frame.module->path;
  const std::string file = valid_utf8(path.substr(path.rfind('/') + 1));
  const std::string demangled = cpptrace::demangle(std::string(symbol.substr(0, symbol.find('.'))));
  const bool is_users = named.origin == Origin::user;
  std::vector<Location> calls;
  if (has_lines) {
    calls = lines_at(named, frame);
  }
  if (calls.empty()) {
    calls.push_back({.file = is_users ? valid_utf8(path) : file, .function = '[' + file + ']'});
  }
  if (!symbol.empty()) {
    calls.front().function =
        function_name(demangled);  // Debug information may leave out its scope.
  }

  FrameNames names{.is_native = true};
  // Without debug information, only its thread's type shows a loader's worker.
  if (calls.front().function.starts_with("std::thread::") &&
      demangled.find("torch::data::") != std::string::npos) {
    names.phase = Phase::data;
  }
  for (Location& call : calls) {
    const Phase phase = phase_of_function(call);
    names.phase = phase != Phase::none ? phase : names.phase;
    Origin origin = is_users ? origin_in_user_module(call) : named.origin;
    if (std::string op = origin == Origin::torch ? operator_entered_by(call.function) : "";
        !op.empty()) {
      origin = Origin::op;
      call = {.function = std::move(op)};
    }
    // A library's inline function is part of the line that uses it.
    if (origin == Origin::user || &call == calls.data()) {
      call.line = origin == Origin::user ? call.line : 0;
      names.frames.push_back({.location = std::move(call), .origin = origin});
    }
  }
  return names;
}

/// Both libraries make static tables on first use. Made now, those outlive the exit handlers that
/// name the last samples.
[[gnu::constructor]] void make_static_tables_early() {
  std::ignore =
      cpptrace::object_trace{{{.raw_address = 1, .object_address = 1, .object_path = "/"}}}
          .resolve();
  std::ignore = is_aten_operator("", "");
}

}  // namespace

std::shared_ptr<const FrameNames> names_of(const NativeFrame& frame) {
  if (frame.module == nullptr) {
    return std::make_shared<FrameNames>(
        FrameNames{.frames = {{.location = {.function = "[generated code]"}}}, .is_native = true});
  }
  if (is_interpreter(*frame.module)) {
    return std::make_shared<FrameNames>();
  }
  const std::scoped_lock lock(names_mutex());
  static NativeNames& names = *new NativeNames;  // Never destroyed, since it is used during exit.
  const std::int64_t start_ns = thread_cpu_ns();
  // Each keeps its file mapped, and a program may load and unload libraries without end.
  constexpr std::size_t kMostModules = 1000;
  if (names.modules.size() == kMostModules && !names.modules.contains(frame.module)) {
    names.modules.clear();
  }
  const NamedModule& named = names.modules.try_emplace(frame.module, *frame.module).first->second;
  const SymbolTable::Symbol symbol = named.symbols.at(frame.address);
  const bool has_lines =
      named.origin == Origin::user && named.symbols.has_debug_information() &&
      names.first_heads.try_emplace(frame.module->path, frame.module->head).first->second ==
          frame.module->head;
  constexpr std::size_t kMostKnown = 10'000;
  if (names.known.size() == kMostKnown) {
    names.known.clear();
  }
  auto& known = names.known[{frame.module, has_lines ? frame.address : symbol.start}];
  if (!known) {
    known = std::make_shared<FrameNames>(find_names(named, frame, symbol.name, has_lines));
    reading_ns += thread_cpu_ns() - start_ns;
  }
  return known;
}

std::int64_t symbol_reading_ns() {
  return reading_ns;
}

}  // namespace stepscope::detail
