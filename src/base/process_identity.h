#pragma once

#include <cstdint>
#include <optional>

namespace stepscope::detail {

/// Tells a process from all others, even one that has the same id later or in another container.
struct ProcessIdentity {
  /// Stands for one boot of one machine, and one namespace of process ids. 0 if unknown.
  std::uint64_t system = 0;
  std::int64_t pid = 0;
  std::int64_t start_ticks = 0;  ///< Since the boot.
};

ProcessIdentity this_process();

/// Nothing if the process cannot be seen from here.
std::optional<bool> is_running(const ProcessIdentity& process);

}  // namespace stepscope::detail
