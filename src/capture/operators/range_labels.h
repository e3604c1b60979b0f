#pragma once

namespace stepscope::detail {

/// While on, each thread's innermost user range is kept for the sampler. Operators pay nothing.
void set_labelling_ranges(bool is_on);

}  // namespace stepscope::detail
