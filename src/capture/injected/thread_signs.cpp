#include "capture/injected/thread_signs.h"

#include <ATen/SequenceNumber.h>
#include <ATen/core/ivalue.h>
#include <c10/core/AutogradState.h>
#include <c10/core/GradMode.h>

#include <array>
#include <cstdlib>
#include <functional>
#include <utility>

#include "base/run_protocol.h"
#include "capture/injected/data_writes.h"
#include "capture/injected/process_run.h"
#include "capture/injected/thread_watch.h"
#include "capture/operators/callbacks.h"
#include "model/roles.h"

namespace stepscope::injected {
namespace {

struct ThreadSigns {
  struct Open {
    int depth = 0;
    std::int64_t start_ns = 0;
    bool is_told = false;
  };

  std::array<Open, kLastingSigns> open{};
  int depth = 0;  ///< Of all kinds that hide the signs inside them.
  bool has_gradients = true;
  ThreadWatch no_grad_watch{};
  // In the open no-grad region.
  bool has_seen_operator = false;
  bool has_read_parameter = false;
  detail::Interval waits{};  ///< The latest ones that followed one another closely.
};

constinit thread_local ThreadSigns own_signs{};
constinit detail::CallbackSwitch* no_grad_callback = nullptr;

ThreadSigns::Open& open_sign(Sign sign) {
  return own_signs.open[static_cast<std::size_t>(sign)];
}

std::int64_t time_now() {
  return detail::Clock::calibrated().now();
}

/// False if the thread is not the loop's.
bool tell(Sighting sighting, bool is_end, const auto& action) {
  const bool trains = sighting.sign == Sign::backward || sighting.sign == Sign::update ||
                      sighting.sign == Sign::optimizer_made;
  sighting.nodes = at::sequence_number::peek();
  bool is_told = false;
  attempt(trains ? started_process() : own_process(), [&](InjectedRun& run) {
    run.with_steps([&](StepFinder& steps) {
      is_told = steps.follows(sighting, is_end);
      if (is_told) {
        action(steps, sighting);
        steps.tell_watch(sighting.time.end_ns);
      }
    });
  });
  return is_told;
}

void watch_operators(bool watches) {
  own_signs.no_grad_watch.set(watches, no_grad_callback);
}

/// The first tensor among some inputs that needs gradients, or 0.
std::uintptr_t parameter_among(c10::ArrayRef<const c10::IValue> inputs) {
  for (const c10::IValue& input : inputs) {
    const c10::IValue* first =
        input.isTensorList() && !input.toListRef().empty() ? input.toListRef().data() : &input;
    if (first->isTensor() && first->unsafeToTensorImpl()->requires_grad()) {
      return reinterpret_cast<std::uintptr_t>(first->unsafeToTensorImpl());
    }
  }
  return 0;
}

/// The forward of an autograd function, such as a compiled model's or a checkpointed layer's, runs
/// with gradients off, but is training. Python's switch forward-mode gradients off too.
bool is_in_custom_function() {
  const c10::AutogradState& state = c10::AutogradState::get_tls_state();
  return !state.get_fw_grad_mode() && !state.get_inference_mode();
}

std::unique_ptr<at::ObserverContext> on_no_grad_operator(const at::RecordFunction& function) {
  if (!own_signs.no_grad_watch.is_on()) {
    return nullptr;
  }
  if (!std::exchange(own_signs.has_seen_operator, true) && is_in_custom_function()) {
    watch_operators(false);
    return nullptr;
  }
  if (own_signs.depth > 0) {
    return nullptr;
  }
  const c10::ArrayRef<const c10::IValue> inputs = detail::own_inputs(function);
  const bool is_of_model = detail::is_model_operator(function.name());
  const bool writes = detail::writes_in_place(function.name()) && !inputs.empty();
  const std::uintptr_t written = writes ? parameter_among(inputs.slice(0, 1)) : 0;
  const bool reads = !writes && !own_signs.has_read_parameter && parameter_among(inputs) != 0;
  if (is_of_model || written != 0 || reads) {
    own_signs.has_read_parameter = own_signs.has_read_parameter || reads;
    const std::int64_t now_ns = time_now();
    bool has_answer = is_of_model;
    tell({.sign = Sign::grad_mode, .time = {now_ns, now_ns}}, false,
         [&](StepFinder& steps, const Sighting& /*sighting*/) {
           if (written != 0) {
             has_answer = steps.note_write(written);
           } else {
             steps.note_inference(is_of_model, now_ns);
           }
         });
    watch_operators(!has_answer);
  }
  return nullptr;
}

[[gnu::constructor]] void add_no_grad_callback() {
  if (std::getenv(kOutputVariable) != nullptr) {
    no_grad_callback = new detail::CallbackSwitch(
        {at::RecordFunctionCallback(on_no_grad_operator).needsInputs(true)});
  }
}

void note_grad_mode() {
  const bool has_gradients = c10::GradMode::is_enabled();
  if (std::exchange(own_signs.has_gradients, has_gradients) == has_gradients) {
    return;
  }
  const std::int64_t now_ns = time_now();
  bool watches = false;
  tell({.sign = Sign::grad_mode, .time = {now_ns, now_ns}}, false,
       [&](StepFinder& steps, const Sighting& sighting) {
         has_gradients ? steps.end_no_grad(sighting)
                       : void(watches = steps.begin_no_grad(sighting));
       });
  own_signs.has_seen_operator = own_signs.has_read_parameter = false;
  watch_operators(watches);
}

/// A loader that has workers draws the next indices as soon as its wait for a batch is over.
void note_indices_drawn() {
  constexpr std::int64_t kLongestHandOverNs = 2'000'000;
  const std::int64_t now_ns = time_now();
  const detail::Interval waits = std::exchange(own_signs.waits, {});
  const bool has_waited = waits.end_ns > 0 && now_ns - waits.end_ns < kLongestHandOverNs;
  tell({.sign = Sign::indices_drawn, .time = {has_waited ? waits.start_ns : now_ns, now_ns}}, false,
       std::mem_fn(&StepFinder::note));
}

}  // namespace

void begin_sign(Sign sign) {
  ThreadSigns::Open& open = open_sign(sign);
  const bool is_inside = own_signs.depth > 0;
  own_signs.depth += sign != Sign::loading ? 1 : 0;
  if (open.depth++ > 0) {
    return;
  }
  own_signs.waits = {};
  watch_data_writes(false);
  open.start_ns = time_now();
  // An optimizer may run a closure, and a backward pass may run optimizers.
  const bool is_backward = sign == Sign::backward || sign == Sign::gradients;
  const bool is_inner_pass = open_sign(Sign::backward).depth + open_sign(Sign::gradients).depth > 1;
  const bool trains =
      sign == Sign::update || sign == Sign::zero_grad || (is_backward && !is_inner_pass);
  const bool counts = sign != Sign::compilation && open_sign(Sign::compilation).depth == 0 &&
                      (!is_inside || (trains && open_sign(Sign::fetch).depth == 0));
  open.is_told = counts && (tell({.sign = sign, .time = {open.start_ns, open.start_ns}}, false,
                                 std::mem_fn(&StepFinder::begin)) ||
                            sign == Sign::update);
}

void end_sign(Sign sign, std::uintptr_t optimizer, bool has_failed) {
  ThreadSigns::Open& open = open_sign(sign);
  if (open.depth == 0) {
    return;
  }
  own_signs.depth -= sign != Sign::loading ? 1 : 0;
  if (--open.depth == 0 && open.is_told) {
    own_signs.waits = {};
    bool seeks_writes = false;
    tell({.sign = sign,
          .time = {open.start_ns, time_now()},
          .optimizer = optimizer,
          .has_failed = has_failed},
         true, [&](StepFinder& steps, const Sighting& sighting) {
           steps.end(sighting);
           seeks_writes = steps.seeks_data_writes();
         });
    watch_data_writes(seeks_writes && own_signs.depth == 0 &&
                      (sign == Sign::backward || sign == Sign::gradients));
  }
}

void count_batch(std::int64_t samples, std::int64_t tokens) {
  if (const ThreadSigns::Open& fetch = open_sign(Sign::fetch); fetch.depth == 0 && fetch.is_told) {
    attempt(own_process(), [&](InjectedRun& run) {
      run.with_steps([&](StepFinder& steps) { steps.count_batch(samples, tokens); });
    });
  }
}

void note_sign(Sign sign) {
  constexpr std::int64_t kLongestWakeNs = 200'000;
  if (own_signs.depth > 0) {
    return;
  }
  if (sign == Sign::grad_mode) {
    note_grad_mode();
  } else if (sign == Sign::indices_drawn) {
    note_indices_drawn();
  } else if (const std::int64_t now_ns = time_now(); sign == Sign::wait_ends) {
    own_signs.waits.end_ns = now_ns;
  } else if (sign != Sign::wait_begins) {
    tell({.sign = sign, .time = {now_ns, now_ns}}, false, std::mem_fn(&StepFinder::note));
  } else if (now_ns - own_signs.waits.end_ns > kLongestWakeNs) {
    own_signs.waits.start_ns = now_ns;
  }
}

}  // namespace stepscope::injected
