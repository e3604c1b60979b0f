#include "capture/injected/entry_points.h"

#include <stepscope/scope.h>

#include <algorithm>
#include <string_view>

#include "capture/injected/memory_entry_points.h"
#include "capture/injected/process_run.h"
#include "capture/injected/thread_signs.h"
#include "capture/operators/callbacks.h"
#include "capture/samples/child_sampler.h"
#include "capture/session/process_exit.h"
#include "capture/session/session_samples.h"

using stepscope::injected::attempt;
using stepscope::injected::begin_sign;
using stepscope::injected::end_sign;
using stepscope::injected::InjectedRun;
using stepscope::injected::make_process;
using stepscope::injected::own_process;
using stepscope::injected::Sign;

void stepscope_injected_start() {
  stepscope::injected::started_process();
}

void stepscope_injected_await_ranks(int rank, int world_size) {
  attempt(stepscope::injected::started_process(),
          [&](InjectedRun& run) { run.await_ranks(rank, world_size); });
}

void stepscope_injected_start_as_rank(int rank, int world_size, const char* info, const char* store,
                                      int port) {
  using stepscope::RankStore;
  attempt(make_process(), [&](InjectedRun& run) {
    run.start_as_rank({.store = port != 0 ? RankStore::tcp(store, port) : RankStore::file(store),
                       .place = {.rank = rank, .world_size = world_size}},
                      info);
  });
  stepscope_injected_start();
}

void stepscope_injected_finish() {
  stepscope::detail::stop_child_sampler();
  attempt(own_process(), [](InjectedRun& run) {
    stepscope::detail::note_process_exit();
    run.settle();
    run.stop();
  });
}

void stepscope_injected_report_exception(const char* error, const char* traceback) {
  attempt(own_process(), [&](InjectedRun& run) { run.report_exception(error, traceback); });
}

void stepscope_injected_work_for(int parent) {
  attempt(make_process(), [&](InjectedRun& run) {
    run.stop();
    stepscope::detail::CallbackSwitch::switch_all_off();
    stepscope::detail::sample_for_parent(stepscope::injected::read_settings().options, parent);
  });
}

int stepscope_injected_find_sign(const char* name) {
  const auto& names = stepscope::injected::kSignNames;
  const auto* found = std::find(names.begin(), names.end(), std::string_view(name));
  return found != names.end() ? static_cast<int>(found - names.begin()) : -1;
}

void stepscope_injected_note(int sign) {
  stepscope::injected::note_sign(static_cast<Sign>(sign));
}

void stepscope_injected_begin(int sign) {
  begin_sign(static_cast<Sign>(sign));
}

void stepscope_injected_end(int sign, const void* optimizer, bool has_failed) {
  end_sign(static_cast<Sign>(sign), reinterpret_cast<std::uintptr_t>(optimizer), has_failed);
}

void stepscope_injected_surround(int sign, const void* optimizer, void (*call)(void*),
                                 void* context) {
  // Not a catch, which would move where a debugger stops for an exception that nobody catches.
  struct Ending {
    int sign;
    const void* optimizer;
    bool has_failed = true;

    ~Ending() { stepscope_injected_end(sign, optimizer, has_failed); }
  } ending{.sign = sign, .optimizer = optimizer};
  stepscope_injected_begin(sign);
  call(context);
  ending.has_failed = false;
  if (static_cast<Sign>(sign) == Sign::update) {
    stepscope::injected::note_optimizer(optimizer);
  }
}

void stepscope_injected_log_loss(double loss) {
  attempt(own_process(), [&](InjectedRun& run) { run.log_loss(loss); });
}

void* stepscope_injected_begin_compilation() {
  begin_sign(Sign::compilation);
  stepscope::Scope* scope = nullptr;
  attempt(own_process(), [&](InjectedRun& /*run*/) {
    scope = new stepscope::Scope(stepscope::Scope::compilation());
  });
  return scope;
}

void stepscope_injected_end_compilation(void* compilation) {
  delete static_cast<stepscope::Scope*>(compilation);
  end_sign(Sign::compilation, 0, false);
}
