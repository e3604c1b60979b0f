#include <stepscope/require.h>
#include <stepscope/schedule.h>

namespace stepscope {

void Schedule::validate() const {
  require_at_least("Schedule::wait", wait, 0);
  require_at_least("Schedule::warmup", warmup, 0);
  require_at_least("Schedule::active", active, 1);
  require_at_least("Schedule::repeat", repeat, 0);
  require_at_least("Schedule::skip_first", skip_first, 0);
}

ProfilerAction Schedule::operator()(std::int64_t step) const {
  validate();
  require_at_least("the step given to a Schedule", step, 0);
  if (step < skip_first) {
    return ProfilerAction::none;
  }
  // Wide, so that a field set to the largest integer, for "never ends", cannot overflow.
  using Wide = __int128_t;
  const Wide position = Wide{step - skip_first} + (skip_first_wait ? wait : 0);
  const Wide length = Wide{wait} + warmup + active;
  const Wide offset = position % length;
  if (offset < wait || (repeat > 0 && position / length >= repeat)) {
    return ProfilerAction::none;
  }
  if (offset - wait < warmup) {
    return ProfilerAction::warmup;
  }
  return offset + 1 < length ? ProfilerAction::record : ProfilerAction::record_and_save;
}

}  // namespace stepscope
