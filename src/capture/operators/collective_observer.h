#pragma once

namespace stepscope::detail {

/// From now on, every collective that goes through a process group is noted in the collective
/// table. Other operators pay nothing for that. It does nothing the second time.
void observe_collectives();

}  // namespace stepscope::detail
