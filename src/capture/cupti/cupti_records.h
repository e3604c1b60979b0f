#pragma once

#include <cupti.h>

#include <array>

// The record versions of the headers that we are built with. Later minor releases add fields only
// at the end, and CUPTI itself steps from one record to the next.

namespace stepscope::detail {

#if CUDA_VERSION >= 13000
using CuptiKernel = CUpti_ActivityKernel10;
using CuptiCopy = CUpti_ActivityMemcpy6;
#else
using CuptiKernel = CUpti_ActivityKernel9;
using CuptiCopy = CUpti_ActivityMemcpy5;
#endif
using CuptiPeerCopy = CUpti_ActivityMemcpyPtoP4;
using CuptiFill = CUpti_ActivityMemset4;

/// LibTorch's profiler uses the first two custom kinds.
inline constexpr auto kOperatorIdKind = CUPTI_EXTERNAL_CORRELATION_KIND_CUSTOM2;

/// LibTorch makes several of these for each kernel, and they say nothing.
inline constexpr auto kNoisyRuntimeCalls = std::to_array<CUpti_CallbackId>({
    CUPTI_RUNTIME_TRACE_CBID_cudaGetDevice_v3020,
    CUPTI_RUNTIME_TRACE_CBID_cudaSetDevice_v3020,
    CUPTI_RUNTIME_TRACE_CBID_cudaGetLastError_v3020,
});
inline constexpr auto kNoisyDriverCalls = std::to_array<CUpti_CallbackId>({
    CUPTI_DRIVER_TRACE_CBID_cuCtxGetCurrent,
    CUPTI_DRIVER_TRACE_CBID_cuDevicePrimaryCtxGetState,
    CUPTI_DRIVER_TRACE_CBID_cuKernelGetAttribute,
});

}  // namespace stepscope::detail
