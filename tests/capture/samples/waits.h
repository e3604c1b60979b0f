#pragma once

#include <chrono>
#include <map>
#include <string>

namespace test {

/// Each waits in five ways, and returns the line of each wait. They are one source, compiled twice.
std::map<std::string, int> wait_optimised(std::chrono::milliseconds time);
std::map<std::string, int> wait_unoptimised(std::chrono::milliseconds time);

}  // namespace test
