#pragma once

#include "formats/json/byte_source.h"

namespace stepscope::detail {

/// Undoes gzip, zstd, UTF-16 and a byte-order mark, going by the first bytes and never by a name.
/// Formats that are known and not read throw `Refusal`.
ByteSourcePtr decode_to_utf8(ByteSourcePtr source);

}  // namespace stepscope::detail
