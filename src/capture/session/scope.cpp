#include <stepscope/scope.h>

#include <ATen/record_function.h>

#include <utility>

#include "capture/flight/loop_state.h"
#include "capture/operators/flight_observer.h"
#include "capture/session/active_session.h"

namespace stepscope {

Scope::Scope(std::string_view name) {
  if (auto callbacks = at::getStepCallbacksUnlessEmpty(at::RecordScope::USER_SCOPE)) {
    range_ = std::make_unique<at::RecordFunction>(*std::move(callbacks));
    range_->before(name, c10::ArrayRef<const c10::IValue>{});
  }
}

Scope Scope::compilation() {
  Scope scope;
  if (!detail::has_active_session() && !detail::has_flight_ring()) {
    return scope;
  }
  // The watchdog must know of it even while no observer is on.
  constexpr auto kScope = at::RecordScope::USER_SCOPE;
  at::StepCallbacks callbacks = at::getStepCallbacksUnlessEmpty(kScope).value_or(
      at::StepCallbacks(at::RecordFunction::currentThreadId(), kScope));
  callbacks.callbacks_.push_back(
      {[](const at::RecordFunction& /*function*/) -> std::unique_ptr<at::ObserverContext> {
         ++detail::open_compilations;
         detail::time_compilation(true);
         return nullptr;
       },
       [](const at::RecordFunction& /*function*/, at::ObserverContext* /*context*/) {
         detail::time_compilation(false);
         --detail::open_compilations;
       }});
  scope.range_ = std::make_unique<at::RecordFunction>(std::move(callbacks));
  scope.range_->before(detail::kCompilationName, c10::ArrayRef<const c10::IValue>{});
  return scope;
}

Scope::Scope() = default;
Scope::Scope(Scope&& other) noexcept = default;
Scope& Scope::operator=(Scope&& other) noexcept = default;
Scope::~Scope() = default;

void Scope::end() noexcept {
  range_.reset();
}

}  // namespace stepscope
