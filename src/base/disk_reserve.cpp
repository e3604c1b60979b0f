#include "base/disk_reserve.h"

#include <cerrno>
#include <string>

namespace stepscope::detail {
namespace {

constexpr std::uint64_t kReserveIsOneIn = 20;

/// "No space left on device" would puzzle someone who sees free space in `df`.
class ReserveCategory final : public std::error_category {
 public:
  [[nodiscard]] const char* name() const noexcept override { return "stepscope"; }
  [[nodiscard]] std::string message(int /*code*/) const override {
    return "the disk is 95% full, and its last 5% is left to your program";
  }
  [[nodiscard]] std::error_condition default_error_condition(int code) const noexcept override {
    return {code, std::generic_category()};
  }
};

}  // namespace

std::error_code check_disk_reserve(const std::filesystem::path& folder, std::uint64_t bytes) {
  // Never destroyed, because files are still written while the process exits.
  static const auto* const category = new ReserveCategory;
  std::error_code unknown;
  const std::filesystem::space_info disk = std::filesystem::space(folder, unknown);
  if (unknown || disk.capacity == 0 ||
      disk.available >= (disk.capacity / kReserveIsOneIn) + bytes) {
    return {};
  }
  return {ENOSPC, *category};
}

}  // namespace stepscope::detail
