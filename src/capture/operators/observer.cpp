#include "capture/operators/observer.h"

#include <c10/core/GradMode.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <utility>

#include "capture/cupti/device_feed.h"
#include "capture/cupti/nvtx.h"
#include "capture/operators/call_values.h"
#include "capture/operators/callbacks.h"
#include "capture/operators/observed_call.h"
#include "capture/operators/observer_callbacks.h"
#include "model/flops/formulas.h"
#include "model/memory_use.h"

namespace stepscope::detail {
namespace {

/// Each callback does only the work that its settings need.
enum class Variant : std::uint8_t { names, shapes, facts, echoes };

// Trivially destructible, since operators may run during exit.
struct Observer {
  CallbackSwitch* callbacks = nullptr;
  bool is_observing = false;
  ObserverSettings* settings = nullptr;  ///< Written under `fork_safe_mutex`.
  std::atomic<std::uint64_t> settings_version{0};
};
constinit Observer observer;

template <bool kWithShapes>
[[gnu::flatten]] std::unique_ptr<at::ObserverContext> start_range(
    const at::RecordFunction& function) {
  ObserverAttachment::Locals& locals = ObserverAttachment::locals();
  return locals.thread != nullptr ? begin_range<kWithShapes>(function, locals, *locals.thread->log)
                                  : nullptr;
}

/// False if the settings are for another session than the thread's log.
[[gnu::noinline]] bool copy_settings(ObserverAttachment::Locals& locals) {
  ObserverSettings old;  // Released after the lock.
  const std::scoped_lock lock(fork_safe_mutex());
  if (!ObserverAttachment::is_current(locals)) {
    return false;
  }
  old = std::exchange(locals.thread->settings, *observer.settings);
  locals.thread->settings_version = observer.settings_version;
  if (observer.settings->finds_sites && !locals.thread->stack) {
    locals.thread->stack = std::make_unique<OwnStack>();
  }
  return true;
}

[[gnu::noinline]] void note_write(const at::RecordFunction& function,
                                  ObserverAttachment::Locals& locals) {
  ObservedThread& thread = *locals.thread;
  if (const auto inputs = own_inputs(function);
      !inputs.empty() && inputs.front().isTensor() && !c10::GradMode::is_enabled()) {
    thread.written.add(*inputs.front().unsafeToTensorImpl(), *thread.settings.parameters,
                       *thread.log, locals.clock.now());
  }
}

/// Without `with_stack`, operators have no call site, so a large block needs its own.
[[gnu::noinline]] HeldKey site_of_block(ObserverAttachment::Locals& locals) {
  ObservedThread& thread = *locals.thread;
  if ((thread.settings_version != observer.settings_version.load(std::memory_order_relaxed) &&
       !copy_settings(locals)) ||
      thread.settings.finds_sites || !thread.log->takes_operators()) {
    return nullptr;
  }
  if (!thread.stack) {
    thread.stack = std::make_unique<OwnStack>();
  }
  return thread.log->call_site(ObservedCall({}, {}, thread.settings, 0, thread.stack.get()));
}

[[gnu::always_inline]] inline std::unique_ptr<RangeState> begin_with_facts(
    const at::RecordFunction& function, LayerId& layer) {
  ObserverAttachment::Locals& locals = ObserverAttachment::locals();
  ObservedThread* thread = locals.thread;
  if (thread == nullptr ||
      (thread->settings_version != observer.settings_version.load(std::memory_order_relaxed) &&
       !copy_settings(locals))) {
    return nullptr;
  }
  const ObserverSettings& settings = thread->settings;
  const std::string_view name = function.name();
  const ObservedCall call(name, own_inputs(function), settings, thread->layer, thread->stack.get());
  if (settings.finds_optimizer_state && writes_in_place(name)) [[unlikely]] {
    note_write(function, locals);
  }
  const auto inputs = [&](auto& key) {
    if (settings.counts_work && needs_values(name)) [[unlikely]] {
      add_inputs_and_values(key, function.inputs());
    } else if (settings.with_shapes) {
      add_inputs(key, function.inputs());
    }
    add_collective_of(key, function);
    if (settings.records_values) [[unlikely]] {
      key.add_tensor(kCallValuesTag, call_value_words(function));
    }
  };
  return observe(locals, [&](const auto& now) {
    return thread->log->begin(start_of(function), name, inputs, now, call, layer);
  });
}

[[gnu::flatten]] std::unique_ptr<at::ObserverContext> start_with_facts(
    const at::RecordFunction& function) {
  LayerId layer = 0;
  return begin_with_facts(function, layer);
}

/// CUPTI and NVTX keep a stack for each thread, which only operators are sure to leave in order.
std::unique_ptr<at::ObserverContext> start_with_echoes(const at::RecordFunction& function) {
  LayerId layer = 0;
  std::unique_ptr<RangeState> state = begin_with_facts(function, layer);
  if (!state) {
    return nullptr;
  }
  ObservedThread& thread = *ObserverAttachment::unchecked_locals().thread;
  EventRecord range;
  state->range.copy_start_to(range);
  const bool nests = range_kind_of(function) == RangeKind::op && !range.async;
  state->fork_generation = fork_generation();
  state->told_cupti = nests && thread.settings.tells_cupti && enter_operator(range.start_ns);
  state->told_nvtx =
      nests && thread.settings.nvtx_layers && layer != 0 && layer != thread.nvtx_layer;
  if (state->told_nvtx) {
    state->outer_nvtx_layer = std::exchange(thread.nvtx_layer, layer);
    push_nvtx_range(thread.settings.nvtx_layers->name_of(layer).c_str());
  }
  return state;
}

void end_with_echoes(const at::RecordFunction& function, at::ObserverContext* context) {
  const auto* state = static_cast<const RangeState*>(context);
  const ObserverAttachment::Locals& locals = ObserverAttachment::unchecked_locals();
  if (state != nullptr && state->thread_token == locals.token) {
    if (state->told_nvtx) {
      pop_nvtx_range();
    }
    if (state->told_nvtx && locals.thread != nullptr) {
      locals.thread->nvtx_layer = state->outer_nvtx_layer;
    }
    if (state->told_cupti && state->fork_generation == fork_generation()) {
      leave_operator();
    }
  }
  end_range(function, context);
}

Variant variant_for(const ObserverSettings& settings) {
  if (settings.tells_cupti || (settings.nvtx_layers && settings.finds_owners)) {
    return Variant::echoes;
  }
  if (settings.counts_work || settings.finds_owners || settings.finds_sites ||
      settings.records_values) {
    return Variant::facts;
  }
  return settings.with_shapes ? Variant::shapes : Variant::names;
}

/// Returns the old ones, to be released outside the lock.
ObserverSettings replace_settings(const ObserverSettings& settings) {
  const std::scoped_lock lock(fork_safe_mutex());
  ++observer.settings_version;
  return std::exchange(*observer.settings, settings);
}

[[gnu::constructor]] void add_observer_callbacks() {
  observer.settings = new ObserverSettings;
  observer.callbacks = new CallbackSwitch(
      {at::RecordFunctionCallback(start_range<false>, end_range),
       at::RecordFunctionCallback(start_range<true>, end_range).needsInputs(true),
       at::RecordFunctionCallback(start_with_facts, end_range).needsInputs(true),
       at::RecordFunctionCallback(start_with_echoes, end_with_echoes).needsInputs(true)});
}

}  // namespace

std::unique_ptr<ObservedThread> join_thread_set(const std::shared_ptr<ThreadSet>& threads) {
  std::shared_ptr<ThreadLog> log =
      threads->add(describe_thread(current_thread_id(), at::RecordFunction::currentThreadId()));
  return log ? std::make_unique<ObservedThread>(std::move(log)) : nullptr;
}

void attach_observer(std::shared_ptr<ThreadSet> threads) {
  ObserverAttachment::attach(nullptr);
  replace_settings({});
  observer.is_observing = false;
  ObserverAttachment::attach(std::move(threads));
}

void configure_observer(const ObserverSettings& settings) {
  if (settings != *observer.settings &&
      variant_for(replace_settings(settings)) != variant_for(settings) && observer.is_observing) {
    set_observing(true);
  }
}

void set_observing(bool observing) {
  observer.is_observing = observing;
  const auto variant = static_cast<std::size_t>(variant_for(*observer.settings));
  observer.callbacks->choose(observing ? std::optional(variant) : std::nullopt);
}

std::shared_ptr<ThreadLog> observed_thread() {
  const ObservedThread* thread = ObserverAttachment::locals().thread;
  return thread != nullptr ? thread->log : nullptr;
}

void observe_allocation(const void* address, std::int64_t bytes) {
  if (ObserverAttachment::Locals& locals = ObserverAttachment::locals(); locals.thread != nullptr) {
    HeldKey site = bytes >= kSmallestBlockWithLine ? site_of_block(locals) : nullptr;
    locals.thread->log->add_allocation(reinterpret_cast<std::intptr_t>(address), bytes,
                                       locals.clock.now(), std::move(site));
  }
}

void observe_note(const NotedBlock& note) {
  if (const ObserverAttachment::Locals& locals = ObserverAttachment::locals();
      locals.thread != nullptr) {
    locals.thread->log->add_notes({&note, 1}, locals.clock.now());
  }
}

void set_observed_layer(LayerId layer) {
  if (ObservedThread* thread = ObserverAttachment::locals().thread) {
    thread->layer = layer;
  }
}

}  // namespace stepscope::detail
