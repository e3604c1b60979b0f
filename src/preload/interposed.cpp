// LibTorch's C++ interface emits no range for most of what a training loop does. So the shim stands
// in for the functions that show it, and passes each call on. That catches direct and virtual calls
// alike. A symbol that some release lacks is simply never called.

#include <pthread.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <new>

#include "capture/injected/sign.h"
#include "preload/loaded_objects.h"
#include "preload/profiler_library.h"

// NOLINTBEGIN(misc-use-internal-linkage): the loader finds these by their symbols.
namespace stepscope::injected {

/// Stands for a result of this many words, such as a tensor or a vector, that may be moved as
/// bytes. It is not trivial, so the ABI returns it through a hidden pointer, as it does those.
template <std::size_t kWords>
struct Returned {
  explicit Returned(const void* bytes) { std::memcpy(words.data(), bytes, sizeof(words)); }
  Returned(const Returned&) = delete;
  Returned& operator=(const Returned&) = delete;
  ~Returned() {}  // NOLINT(modernize-use-equals-default)

  std::array<std::uintptr_t, kWords> words;
};

/// For a result that is only handed on, so its size does not matter.
using HandedOn = Returned<1>;
/// A reference, or the caller's copy of an argument that is not trivial.
using Object = void*;

namespace {

constinit thread_local bool has_loader [[gnu::tls_model("initial-exec")]] = false;

[[gnu::cold]] void* find_original(const char* symbol) {
  void* found = find_hidden_definition(symbol);
  if (found == nullptr) {  // Without the shim, the loader would have ended the program too.
    ::dprintf(STDERR_FILENO, "stepscope: no library of this program defines %s\n", symbol);
    std::abort();
  }
  return found;
}

[[gnu::always_inline]] inline void* original(std::atomic<void*>& cached, const char* symbol) {
  if (cached.load(std::memory_order_relaxed) == nullptr) [[unlikely]] {
    cached = find_original(symbol);
  }
  return cached.load(std::memory_order_relaxed);
}

void note(Sign sign) {
  if (const ProfilerLibrary* profiler = loaded_profiler) {
    profiler->note(static_cast<int>(sign));
  }
}

template <class Call>
void surround(Sign sign, const void* optimizer, Call call) {
  if (const ProfilerLibrary* profiler = loaded_profiler) {
    const auto run = [](void* context) { (*static_cast<Call*>(context))(); };
    profiler->surround(static_cast<int>(sign), optimizer, run, &call);
  } else {
    call();
  }
}

template <class Result>
Result surround_for(Sign sign, const void* optimizer, const auto& call) {
  alignas(Result) std::array<char, sizeof(Result)> bytes;
  surround(sign, optimizer, [&] { new (bytes.data()) Result(call()); });
  return Result(bytes.data());
}

}  // namespace

/// Declares `function` as `symbol`, and `function_original()` as the definition that it hides.
#define STEPSCOPE_INTERPOSE(symbol, Result, function, ...)                    \
  STEPSCOPE_API Result function(__VA_ARGS__) asm(symbol);                     \
  static auto function##_original() {                                         \
    static constinit std::atomic<void*> cached{nullptr};                      \
    return reinterpret_cast<decltype(&(function))>(original(cached, symbol)); \
  }                                                                           \
  Result function(__VA_ARGS__)

// Every operator asks this first, before any observer is called. So after the first call, it checks
// nothing.
#define STEPSCOPE_GET_CALLBACKS "_ZN2at27getStepCallbacksUnlessEmptyENS_11RecordScopeE"
STEPSCOPE_API HandedOn get_callbacks(std::uint8_t scope) asm(STEPSCOPE_GET_CALLBACKS);

namespace {

HandedOn get_first_callbacks(std::uint8_t scope);
constinit std::atomic<decltype(&get_callbacks)> next_get_callbacks{get_first_callbacks};

HandedOn get_first_callbacks(std::uint8_t scope) {
  start_at_first_operator();
  next_get_callbacks =
      reinterpret_cast<decltype(&get_callbacks)>(find_original(STEPSCOPE_GET_CALLBACKS));
  return get_callbacks(scope);
}

}  // namespace

HandedOn get_callbacks(std::uint8_t scope) {
  return next_get_callbacks.load(std::memory_order_relaxed)(scope);
}

#define STEPSCOPE_OPTIMIZER(name, function)                                                      \
  STEPSCOPE_INTERPOSE("_ZN5torch5optim" name "4stepESt8functionIFN2at6TensorEvEE", Returned<1>,  \
                      function, Object optimizer, Object closure) {                              \
    return surround_for<Returned<1>>(Sign::update, optimizer,                                    \
                                     [&] { return function##_original()(optimizer, closure); }); \
  }
STEPSCOPE_OPTIMIZER("7Adagrad", step_adagrad)
STEPSCOPE_OPTIMIZER("4Adam", step_adam)
STEPSCOPE_OPTIMIZER("5AdamW", step_adamw)
STEPSCOPE_OPTIMIZER("5LBFGS", step_lbfgs)
STEPSCOPE_OPTIMIZER("7RMSprop", step_rmsprop)
STEPSCOPE_OPTIMIZER("3SGD", step_sgd)

STEPSCOPE_INTERPOSE("_ZN5torch5optim9Optimizer15add_param_groupERKNS0_19OptimizerParamGroupE", void,
                    add_param_group, Object optimizer, Object group) {
  add_param_group_original()(optimizer, group);
  note(Sign::optimizer_made);
}

#define STEPSCOPE_ZERO_GRAD(name, function)                                            \
  STEPSCOPE_INTERPOSE("_ZN5torch" name "9zero_gradEb", void, function, Object self,    \
                      bool to_none) {                                                  \
    surround(Sign::zero_grad, nullptr, [&] { function##_original()(self, to_none); }); \
  }
STEPSCOPE_ZERO_GRAD("5optim9Optimizer", zero_optimizer_grad)
STEPSCOPE_ZERO_GRAD("2nn6Module", zero_module_grad)

STEPSCOPE_INTERPOSE(
    "_ZN5torch8autograd6Engine7executeERKSt6vectorINS0_4EdgeESaIS3_EERKS2_IN2at6TensorESaIS9_"
    "EEbbbS7_",
    Returned<3>, run_backward, Object engine, Object roots, Object inputs, bool keeps_graph,
    bool makes_graph, bool accumulates, Object outputs) {
  return surround_for<Returned<3>>(accumulates ? Sign::backward : Sign::gradients, nullptr, [&] {
    return run_backward_original()(engine, roots, inputs, keeps_graph, makes_graph, accumulates,
                                   outputs);
  });
}

STEPSCOPE_INTERPOSE("_ZN3c108GradMode11set_enabledEb", void, set_grad_mode, bool is_on) {
  set_grad_mode_original()(is_on);
  note(Sign::grad_mode);
}

// The host allocator calls this before it throws, so it costs nothing until memory runs out.
STEPSCOPE_INTERPOSE("_ZN3c1025ProfiledCPUMemoryReporter11OutOfMemoryEm", void, report_refusal,
                    Object reporter, std::size_t bytes) {
  report_refusal_original()(reporter, bytes);
  if (const ProfilerLibrary* profiler = loaded_profiler) {
    profiler->note_refusal(bytes);
  }
}

// For inference mode. The state is one word too in releases where it is trivial.
STEPSCOPE_INTERPOSE("_ZN3c1013AutogradState13set_tls_stateES0_", void, set_autograd_state,
                    Object state) {
  set_autograd_state_original()(state);
  note(Sign::grad_mode);
}

#define STEPSCOPE_TRAIN(name, function)                                                \
  STEPSCOPE_INTERPOSE("_ZN5torch" name "6Module5trainEb", void, function, Object self, \
                      bool is_on) {                                                    \
    note(is_on ? Sign::train_mode : Sign::eval_mode);                                  \
    function##_original()(self, is_on);                                                \
  }
STEPSCOPE_TRAIN("2nn", train_module)
STEPSCOPE_TRAIN("3jit", train_script)

// The loader is all inline, but its samplers are not.
struct OptionalSize {
  std::size_t size;
  bool has_value;
};
#define STEPSCOPE_SAMPLER(name, function)                                                  \
  STEPSCOPE_INTERPOSE("_ZN5torch4data8samplers" name "5resetESt8optionalImE", void,        \
                      function##_reset, Object self, OptionalSize size) {                  \
    has_loader = true;                                                                     \
    note(Sign::sampler_reset);                                                             \
    function##_reset_original()(self, size);                                               \
  }                                                                                        \
  STEPSCOPE_INTERPOSE("_ZN5torch4data8samplers" name "4nextEm", HandedOn, function##_next, \
                      Object self, std::size_t size) {                                     \
    note(Sign::indices_drawn);                                                             \
    return function##_next_original()(self, size);                                         \
  }
STEPSCOPE_SAMPLER("13RandomSampler", random)
STEPSCOPE_SAMPLER("17SequentialSampler", sequential)
STEPSCOPE_SAMPLER("13StreamSampler", stream)
STEPSCOPE_SAMPLER("24DistributedRandomSampler", distributed_random)
STEPSCOPE_SAMPLER("28DistributedSequentialSampler", distributed_sequential)

/// `std::condition_variable::wait`, where a loader waits for its workers. It does what libstdc++
/// does, since looking that up could deadlock a thread that a library's constructor waits for.
STEPSCOPE_API void wait_for_condition(pthread_cond_t* condition, pthread_mutex_t** lock) asm(
    "_ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE");
void wait_for_condition(pthread_cond_t* condition, pthread_mutex_t** lock) {
  if (!has_loader) {
    ::pthread_cond_wait(condition, *lock);
    return;
  }
  note(Sign::wait_begins);
  ::pthread_cond_wait(condition, *lock);
  note(Sign::wait_ends);
}

#define STEPSCOPE_STRING "RKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE"
#define STEPSCOPE_SAVE_ARCHIVE(target, function)                                            \
  STEPSCOPE_INTERPOSE("_ZN5torch9serialize13OutputArchive7save_toE" target, void, function, \
                      Object archive, Object to) {                                          \
    surround(Sign::save, nullptr, [&] { function##_original()(archive, to); });             \
  }
STEPSCOPE_SAVE_ARCHIVE(STEPSCOPE_STRING, save_archive_to_file)
STEPSCOPE_SAVE_ARCHIVE("RSo", save_archive_to_stream)
STEPSCOPE_SAVE_ARCHIVE("RKSt8functionIFmPKvmEE", save_archive_to_function)

#define STEPSCOPE_SAVE_SCRIPT(arguments, function)                                          \
  STEPSCOPE_INTERPOSE("_ZNK5torch3jit6Module4saveE" arguments, void, function, Object self, \
                      Object to, Object extra_files) {                                      \
    surround(Sign::save, nullptr, [&] { function##_original()(self, to, extra_files); });   \
  }
STEPSCOPE_SAVE_SCRIPT(STEPSCOPE_STRING
                      "RKSt13unordered_mapIS7_S7_St4hashIS7_ESt8equal_toIS7_ESaISt4pairIS8_S7_EEE",
                      save_script_to_file)
STEPSCOPE_SAVE_SCRIPT(
    "RSoRKSt13unordered_mapINSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEES9_St4hashIS9_E"
    "St8equal_toIS9_ESaISt4pairIKS9_S9_EEE",
    save_script_to_stream)

STEPSCOPE_INTERPOSE("_ZN5torch3jit11pickle_saveERKN3c106IValueE", Returned<3>, pickle_save,
                    Object value) {
  return surround_for<Returned<3>>(Sign::save, nullptr,
                                   [&] { return pickle_save_original()(value); });
}

}  // namespace stepscope::injected
// NOLINTEND(misc-use-internal-linkage)
