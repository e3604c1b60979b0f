#pragma once

#include <array>
#include <cstdint>

#include "model/key.h"
#include "model/layer_names.h"

namespace stepscope::detail {

/// What is known of a range when it begins, beside its name and inputs.
struct RangeStart {
  RangeKind kind = RangeKind::op;
  bool is_async = false;
  std::uint16_t forward_thread = 0;
  std::int64_t sequence = -1;
};

struct ParameterUse {
  LayerId layer = 0;
  bool updates = false;
  /// The first operand is as large as the parameter, as in an optimizer's arithmetic.
  bool elementwise = false;
};

/// The node that the autograd engine is about to run.
struct BackwardNode {
  std::int64_t sequence = -1;
  std::uint64_t forward_thread = 0;
  LayerId layer = 0;  ///< If it adds up a parameter's gradient, and so had no forward operator.
};

/// What an engine knows of a call beside its name and shapes, for layers, FLOPs or call sites.
class CallFacts {
 public:
  bool finds_owner = false;
  bool finds_site = false;
  bool countable = false;
  bool off_host = false;
  LayerId entered = 0;  ///< The layer that the thread says it is in.

  /// Its layer is `outer`, unless the parameters among the inputs name one under it.
  [[nodiscard]] virtual ParameterUse parameters(LayerId outer) const = 0;
  [[nodiscard]] virtual BackwardNode node() const = 0;
  /// The addresses of the storages of the first two tensors, or 0.
  [[nodiscard]] virtual std::array<std::uintptr_t, 2> storages() const { return {}; }
  /// Equal whenever the thread is at the same place.
  [[nodiscard]] virtual std::uint64_t stack_hash() const { return 0; }
  /// Only after `stack_hash`.
  [[nodiscard]] virtual std::shared_ptr<const LazyCallSite> site() const { return nullptr; }

 protected:
  ~CallFacts() = default;
};

}  // namespace stepscope::detail
