#include "flight/out_of_memory.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <functional>
#include <map>
#include <ranges>
#include <sstream>
#include <utility>

#include "base/text.h"
#include "tables/memory_words.h"

namespace stepscope::detail {
namespace {

constexpr auto kHostRefusals = std::to_array<std::string_view>(
    {kAllocatorRefusal, "DefaultCPUAllocator: not enough memory", "std::bad_alloc"});
constexpr auto kDeviceRefusals =
    std::to_array<std::string_view>({" out of memory. Tried to allocate", " error: out of memory",
                                     " backend out of memory", "OutOfMemoryError"});

/// The line of `error` that has one of the `phrases`. Empty if none
/// has.
std::string_view line_with(std::string_view error, const auto& phrases) {
  for (const std::string_view phrase : phrases) {
    if (const std::size_t at = error.find(phrase); at != std::string_view::npos) {
      const std::size_t start = error.rfind('\n', at) + 1;
      return error.substr(start, error.find('\n', at) - start);
    }
  }
  return {};
}

/// The text after "tried to allocate" or its like: "4096 bytes", "20.00 MiB". Empty if there is
/// none.
std::string_view amount_asked(std::string_view error) {
  for (const std::string_view lead : {"ried to allocate ", "Unable to allocate "}) {
    if (const std::size_t at = error.find(lead); at != std::string_view::npos) {
      const std::string_view rest = error.substr(at + lead.size());
      const std::size_t unit = rest.find_first_not_of("0123456789.");
      if (unit != 0 && unit != std::string_view::npos) {
        return rest.substr(0, rest.find_first_of(" .,\n", unit + 1));
      }
    }
  }
  return {};
}

std::optional<std::int64_t> bytes_asked(std::string_view error) {
  const std::string_view amount = amount_asked(error);
  std::int64_t bytes = 0;
  const bool is_exact = amount.ends_with(" bytes") &&
                        std::from_chars(amount.begin(), amount.end(), bytes).ec == std::errc();
  return is_exact ? std::optional(bytes) : std::nullopt;
}

std::string request_sentence(const OutOfMemory& failure) {
  const std::optional<std::int64_t> bytes = bytes_asked(failure.error);
  const std::string amount = bytes ? format_bytes(*bytes) : printable(amount_asked(failure.error));
  return std::string(is_of_device(failure.error) ? "The device" : "The host") +
         " ran out of memory " + failure.when + ", when " +
         (failure.location ? spoken_place(*failure.location) + ',' : "an unknown line") +
         " asked for " + (amount.empty() ? "an amount that the error does not give" : amount) + '.';
}

std::vector<HeldMemory> parse_tensors(const std::string& text) {
  std::vector<HeldMemory> rows;
  std::istringstream lines(text);
  HeldMemory row;
  for (std::string kind;
       lines >> kind >> row.bytes >> row.blocks >> std::ws && std::getline(lines, row.op);) {
    const auto* found =
        std::ranges::find(kMemoryKinds, kind, [](MemoryKind each) { return name_of(each); });
    row.kind = found != kMemoryKinds.end() ? *found : MemoryKind::other;
    rows.push_back(row);
  }
  return rows;
}

std::string holder_name(const HeldMemory& row) {
  // For what stays from step to step, the layer says more than the operator that made it.
  const bool is_lasting = row.kind != MemoryKind::activations && row.kind != MemoryKind::other;
  const bool names_op = !row.op.empty() && (row.layer.empty() || !is_lasting);
  return spoken_kind(row.kind) + (row.layer.empty() ? "" : " of " + row.layer) +
         (names_op ? ", " + row.op : "");
}

std::string alive_sentences(const std::string& subject, const std::vector<HeldMemory>& rows,
                            std::optional<MemoryByKind> exact_kinds = {}) {
  constexpr std::size_t kHoldersNamed = 4;
  constexpr std::size_t kWidest = 100;
  MemoryByKind kinds;
  std::map<std::string, std::int64_t> by_name;
  for (const HeldMemory& row : rows) {
    kinds[row.kind] += row.bytes;
    by_name[holder_name(row)] += row.bytes;
  }
  kinds = exact_kinds.value_or(kinds);
  if (kinds.total() <= 0) {
    return ' ' + subject + " nothing.";
  }
  std::vector<std::pair<std::string, std::int64_t>> holders(by_name.begin(), by_name.end());
  std::ranges::stable_sort(holders, std::greater{}, [](const auto& each) { return each.second; });
  std::vector<std::string> largest;
  for (const auto& [name, bytes] : holders | std::views::take(kHoldersNamed)) {
    largest.push_back(format_bytes(bytes) + " (" + shortened(printable(name), kWidest) + ')');
  }
  return ' ' + subject + ' ' + format_bytes(kinds.total()) + ": " + spoken_kinds(kinds) +
         ". The largest: " + listed(largest) + '.';
}

/// From the best evidence that there is, with what that lacks.
std::string what_was_alive(const OutOfMemory& failure) {
  const std::optional<MemoryUse>& host = failure.profiled.host;
  if (const auto refusal = host ? host->at_refusal : std::nullopt;
      refusal && refusal->asked_bytes == bytes_asked(failure.error) &&
      (refusal->was_recording || failure.python_tensors.empty())) {
    return alive_sentences("Tensors held", refusal->alive) +
           (refusal->was_recording
                ? ""
                : " This step was not recorded, so what it allocated counts as other.");
  }
  if (!failure.python_tensors.empty()) {
    return alive_sentences("Python's tensors held", parse_tensors(failure.python_tensors)) +
           " Tensors that only autograd or C++ held may be missing.";
  }
  const std::string unknown = " What was alive then is not known";
  if (host && host->covered_steps && host->peak_bytes > 0) {
    return unknown + ", because memory was followed only for " +
           spoken_cover(*host->covered_steps) + '.' +
           alive_sentences("At the peak of that, tensors held", host->alive_at_peak, host->at_peak);
  }
  if (!failure.profiled.of_models.empty()) {
    return alive_sentences("The watched models held", failure.profiled.of_models) +
           " What else was alive is not known.";
  }
  return unknown + (host && host->peak_bytes > 0 ? "." : "; profile_memory would show it.");
}

}  // namespace

bool says_out_of_memory(std::string_view error) {
  const std::string_view first_line = error.substr(0, error.find('\n'));
  if (first_line.find(" in DataLoader worker") != std::string_view::npos) {
    return false;  // It was another process's memory.
  }
  return first_line.substr(0, first_line.find(':')).ends_with("MemoryError") ||
         !line_with(error, kHostRefusals).empty() || !line_with(error, kDeviceRefusals).empty();
}

bool is_of_device(std::string_view error) {
  return line_with(error, kHostRefusals).empty() && !line_with(error, kDeviceRefusals).empty();
}

std::string out_of_memory_cause(const OutOfMemory& failure) {
  std::string cause = request_sentence(failure) + what_was_alive(failure);
  if (is_of_device(failure.error)) {
    // A device's allocator says what is free, and what its cache holds.
    constexpr std::size_t kWidest = 400;
    cause +=
        " The error: " + shortened(printable(line_with(failure.error, kDeviceRefusals)), kWidest);
    cause += cause.ends_with('.') ? "" : ".";
  } else if (failure.process_bytes > 0) {
    cause += " The whole process had " + format_bytes(failure.process_bytes) + " in memory.";
  }
  return cause;
}

}  // namespace stepscope::detail
