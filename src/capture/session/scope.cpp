#include <stepscope/scope.h>

#include <ATen/record_function.h>

#include <utility>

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
  return detail::has_active_session() || detail::has_flight_ring() ? Scope(detail::kCompilationName)
                                                                   : Scope();
}

Scope::Scope() = default;
Scope::Scope(Scope&& other) noexcept = default;
Scope& Scope::operator=(Scope&& other) noexcept = default;
Scope::~Scope() = default;

void Scope::end() noexcept {
  range_.reset();
}

}  // namespace stepscope
