#include <stepscope/require.h>
#include <stepscope/trigger.h>

#include <bit>

namespace stepscope {

Trigger every(std::int64_t interval) {
  require_at_least("the interval of every()", interval, 1);
  return [interval](std::int64_t done) { return done > 0 && done % interval == 0; };
}

Trigger once(std::int64_t count) {
  require_at_least("the count of steps done for once()", count, 1);
  return [count](std::int64_t done) { return done == count; };
}

Trigger after(std::int64_t count) {
  require_at_least("the count of steps done for after()", count, 0);
  return [count](std::int64_t done) { return done > count; };
}

Trigger before(std::int64_t count) {
  require_at_least("the count of steps done for before()", count, 0);
  return [count](std::int64_t done) { return done < count; };
}

Trigger doubling(std::int64_t cap) {
  require_at_least("the cap of doubling()", cap, 1);
  return [cap](std::int64_t done) {
    return done < cap ? done > 0 && std::has_single_bit(static_cast<std::uint64_t>(done))
                      : done % cap == 0;
  };
}

Trigger operator&&(Trigger left, Trigger right) {
  return [left = std::move(left), right = std::move(right)](std::int64_t done) {
    return left(done) && right(done);
  };
}

Trigger operator||(Trigger left, Trigger right) {
  return [left = std::move(left), right = std::move(right)](std::int64_t done) {
    return left(done) || right(done);
  };
}

Trigger operator!(Trigger trigger) {
  return [trigger = std::move(trigger)](std::int64_t done) { return !trigger(done); };
}

}  // namespace stepscope
