#pragma once

namespace test {

/// If set, it is called before each `operator new` on this thread. A program that uses it has its
/// allocator replaced, so the sanitized test programs do not.
extern thread_local void (*on_allocation)();

}  // namespace test
