#pragma once

#include <stepscope/layers.h>

#include "base/json_output.h"
#include "tables/layer_output.h"

namespace stepscope::detail {

inline Json layers_json(const std::vector<LayerRow>& rows, const Listing& listing) {
  return array_of(slowest_rows(rows, listing.row_limit), [](const LayerRow& row) {
    return Json{{"name", row.name},
                {"type", row.type},
                {"depth", row.depth},
                {"forward_us", row.forward_us},
                {"backward_us", row.backward_us},
                {"optimizer_us", row.optimizer_us},
                {"forward_device_us", row.forward_device_us},
                {"backward_device_us", row.backward_device_us},
                {"optimizer_device_us", row.optimizer_device_us},
                {"forward_flops", count_json(row.forward_flops)},
                {"backward_flops", count_json(row.backward_flops)},
                {"optimizer_flops", count_json(row.optimizer_flops)},
                {"allocated_bytes", or_null(row.allocated_bytes)},
                {"freed_bytes", or_null(row.freed_bytes)},
                {"net_bytes", or_null(row.net_bytes)},
                {"peak_bytes", or_null(row.peak_bytes)}};
  });
}

}  // namespace stepscope::detail
