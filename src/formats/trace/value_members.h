#pragma once

#include <memory>
#include <string>

#include "formats/trace/event_fields.h"
#include "model/key.h"

// A call's values in a trace: torch's "Concrete Inputs", and our "Keyword Inputs". torch mixes a
// call's keywords with its own members, so those cannot be read from its traces.

namespace stepscope::detail {

/// Each member after a comma; empty for a key with no values.
std::string value_members(const Key& key);

/// False if the members are absent, or say only that no input is a scalar.
bool has_call_values(const EventArguments& arguments);
/// Null unless there is a text for each input of `key`.
std::shared_ptr<const CallValues> call_values_in(const EventArguments& arguments, const Key& key);

}  // namespace stepscope::detail
