#pragma once

#include "base/json_output.h"
#include "formats/json/json_value.h"
#include "model/compile_log.h"

// A summary's `compiler`.

namespace stepscope::detail {

Json compile_log_json(const CompileLog& log);
CompileLog compile_log_from(const JsonValue& json);

}  // namespace stepscope::detail
