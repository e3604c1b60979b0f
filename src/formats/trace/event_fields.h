#pragma once

#include <string_view>

#include "formats/json/event_parser.h"

namespace stepscope::detail {

// The tokens that we read of an event, as they stand in the file. One that is absent is empty.

struct EventFields {
  std::string_view phase, category, name, pid, tid, start, duration;
};

struct EventArguments {
  std::string_view external_id, sequence, forward_thread, dims, types, call_stack, stack, location;
  std::string_view span, validation, async, has_children, name;
  std::string_view values, keywords, layer, ranges, flops, bytes_moved, off_host;
  std::string_view correlation, device, stream, bytes, size, occupancy, blocks_per_sm;
  std::string_view awaited_stream, awaited_correlation;
  std::string_view collective, group, group_ranks, dtype, input_elements, output_elements;
  std::string_view address, device_type, total_allocated, total_reserved, note, is_older;
};

EventFields fields_of(const RawEvent& event);
EventArguments arguments_of(const RawEvent& event);

}  // namespace stepscope::detail
