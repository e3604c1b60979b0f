#pragma once

#include <cstdint>
#include <filesystem>
#include <system_error>

namespace stepscope::detail {

/// The last 5% of a disk is left to the user's program, whose checkpoints matter more than our
/// files. Returns an error equal to `std::errc::no_space_on_device` if writing `bytes` more under
/// `folder` would reach into that reserve. A disk that does not tell its size has no reserve.
std::error_code check_disk_reserve(const std::filesystem::path& folder, std::uint64_t bytes);

}  // namespace stepscope::detail
