#pragma once

#include <cstdint>

#include "capture/recorder/layer_names.h"
#include "profile/roles.h"

namespace stepscope::detail {

/// Whom a call is credited to.
struct Owner {
  LayerId layer = 0;
  std::uint32_t range = 0;  ///< The `Key::id`, plus one, of the user's innermost range.

  [[nodiscard]] std::uint64_t pack() const { return layer | (std::uint64_t{range} << 32U); }
  static Owner unpack(std::uint64_t word) {
    return {.layer = static_cast<LayerId>(word), .range = static_cast<std::uint32_t>(word >> 32U)};
  }
};

/// What a range passes on to those inside it.
struct Place {
  Stage stage = Stage::none;
  bool in_backward = false;
  bool settled = false;    ///< What is inside has this stage, whatever it is called.
  bool undecided = false;  ///< Only what runs later can tell its stage.
  bool in_aten = false;
  bool counted = false;  ///< An operator round it has taken the FLOPs.
  Owner owner{};
  LayerId entered = 0;  ///< As `CallFacts::entered` was when the range began.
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

/// What an engine knows of a call beside its name and shapes, when layers or FLOPs are wanted.
class CallFacts {
 public:
  bool finds_owner = false;
  bool countable = false;
  bool off_host = false;
  LayerId entered = 0;  ///< The layer that the thread says it is in.

  /// Its layer is `outer`, unless the parameters among the inputs name one under it.
  [[nodiscard]] virtual ParameterUse parameters(LayerId outer) const = 0;
  [[nodiscard]] virtual BackwardNode node() const = 0;

 protected:
  ~CallFacts() = default;
};

}  // namespace stepscope::detail
