#pragma once

// LibTorch's profiler headers include this one of Kineto's, which conda-forge does not ship. They
// only name the type, and we never use its values.

namespace libkineto {
enum class ActivityType;
}
