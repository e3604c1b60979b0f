#pragma once

#include <mutex>

// The tables that explain stacks serve the whole process, and a forked child inherits them. So a
// fork waits for these locks, which also cover our use of the loader's lock and of cpptrace's.

namespace stepscope::detail {

/// For loaded code, unwind rules and Python's code objects. It is held briefly.
std::mutex& code_mutex();
/// For symbols and debug information, which may take a second to read. Take it first.
std::mutex& names_mutex();

/// False in the child of a fork that could not wait for the locks. They must not be taken there.
bool can_use_stacks();
/// For a child whose sampler is stuck, and may hold them.
void give_up_stacks();

}  // namespace stepscope::detail
