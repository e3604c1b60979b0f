#pragma once

#include <stepscope/run_status.h>

#include "base/json_output.h"

namespace stepscope::detail {

/// The `run` of tables, analyses and diffs.
inline Json status_json(const RunStatus& status) {
  return {{"number", or_null(status.number)},
          {"count", status.count},
          {"state", stepscope::name_of(status.state)},
          {"headlines", status.headlines}};
}

}  // namespace stepscope::detail
