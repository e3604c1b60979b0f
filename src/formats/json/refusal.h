#pragma once

#include <cstdint>
#include <filesystem>
#include <stdexcept>

namespace stepscope::detail {

/// Why an input cannot be read. Whoever knows the file's name adds it.
class Refusal : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Throws the exception being handled again, as a failure to read `path`.
[[noreturn]] void rethrow_for_file(const std::filesystem::path& path);

// docs/command-line.md states these limits.
inline constexpr std::uint64_t kMiB = std::uint64_t{1} << 20U;
inline constexpr std::uint64_t kLargestFile = kMiB * 1024 * 256;
inline constexpr std::uint64_t kLargestValue = kMiB * 64;
inline constexpr int kDeepestJson = 256;
inline constexpr std::size_t kMostTopLevelKeys = 10'000;
/// Each takes a key, and a counter among a call's arguments would make one for every call.
inline constexpr std::size_t kMostValueSets = 20'000;
/// Real traces expand 10 to 40 times, and gzip cannot exceed about 1,030.
inline constexpr std::uint64_t kLargestExpansion = 500;
inline constexpr std::uint64_t kExpansionIgnoredUpTo = kMiB * 32;

}  // namespace stepscope::detail
