#pragma once

#include <stepscope/analysis_results.h>

#include <array>
#include <utility>

namespace stepscope::detail {

inline constexpr auto kStepParts = std::to_array<std::pair<const char*, double StepParts::*>>({
    {"kernel", &StepParts::kernel},
    {"memcpy", &StepParts::memcpy},
    {"memset", &StepParts::memset},
    {"communication", &StepParts::communication},
    {"runtime", &StepParts::runtime},
    {"data_loader", &StepParts::data_loader},
    {"cpu_exec", &StepParts::cpu_exec},
    {"other", &StepParts::other},
    {"total", &StepParts::total},
});

}  // namespace stepscope::detail
