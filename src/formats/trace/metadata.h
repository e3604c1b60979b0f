#pragma once

#include <stepscope/export.h>
#include <stepscope/profile.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace stepscope::detail {

/// A top-level key that our traces write themselves.
bool is_reserved_key(std::string_view key);

/// Adds the user's key, in a form that cannot break a trace, or throws `std::invalid_argument`.
STEPSCOPE_API void add_metadata(Metadata& metadata, const std::string& key,
                                const std::string& json);

/// The members that open a trace, each with its comma: `distributedInfo`, then the user's own.
std::string metadata_members(const Metadata* metadata, std::int64_t rank,
                             std::int64_t world_size = 0);

}  // namespace stepscope::detail
