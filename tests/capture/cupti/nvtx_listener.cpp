// Stands in for Nsight Systems: NVTX loads it, and it prints each range's begin and end.

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include <cstdio>
#include <string>
#include <vector>

namespace {

std::vector<std::string> started;

void say(const char* what, const char* name) {
  std::printf("%s %s\n", what, name);
  std::fflush(stdout);
}

nvtxRangeId_t start(const char* name) {
  say("start", name);
  started.emplace_back(name);
  return started.size();
}

void end(nvtxRangeId_t range) {
  say("end", started.at(range - 1).c_str());
}

int push(const char* name) {
  say("push", name);
  return 0;
}

int pop() {
  say("pop", "");
  return 0;
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] int InitializeInjectionNvtx2(
    NvtxGetExportTableFunc_t get_table) {
  NvtxFunctionTable functions = nullptr;
  unsigned size = 0;
  static_cast<const NvtxExportTableCallbacks*>(get_table(NVTX_ETID_CALLBACKS))
      ->GetModuleFunctionTable(NVTX_CB_MODULE_CORE, &functions, &size);
  *functions[NVTX_CBID_CORE_RangeStartA] = reinterpret_cast<NvtxFunctionPointer>(start);
  *functions[NVTX_CBID_CORE_RangeEnd] = reinterpret_cast<NvtxFunctionPointer>(end);
  *functions[NVTX_CBID_CORE_RangePushA] = reinterpret_cast<NvtxFunctionPointer>(push);
  *functions[NVTX_CBID_CORE_RangePop] = reinterpret_cast<NvtxFunctionPointer>(pop);
  return 1;
}
