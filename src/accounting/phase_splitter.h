#pragma once

#include <span>
#include <vector>

#include "accounting/batch.h"
#include "accounting/phase_inference.h"
#include "model/step_totals.h"

namespace stepscope::detail {

struct InferredSpan {
  Interval time{};
  Phase phase = Phase::none;
};

/// A stretch of a step, with the phase that it was given to.
struct PhaseSpan {
  Interval time{};
  Phase phase = Phase::none;
  const Key* marked = nullptr;

  [[nodiscard]] std::string name() const {
    return marked != nullptr ? phase_name(*marked)
                             : std::string(phase != Phase::none ? name_of(phase) : kRemainderName);
  }
};

/// Gives each instant of a step to one phase, marked or inferred.
///
/// Our own traces hold the phases that were inferred while recording, from evidence that they do
/// not keep, such as which tensors are parameters. Where a step has those, they stand.
class PhaseSplitter {
 public:
  void add(const Batch& batch);

  // Of the last batch.
  [[nodiscard]] std::span<const InferredSpan> inferred() const { return inferred_; }
  [[nodiscard]] std::span<const PhaseSpan> spans() const { return spans_; }
  [[nodiscard]] Ranges collectives() const {
    return collectives_.empty() ? marked_communication_ : collectives_;
  }
  /// Of the last batch's step, up to that batch's end.
  [[nodiscard]] const PhaseTotals& step() const { return step_; }

 private:
  void gather(const EventRecord& range, bool is_loop_thread, std::int64_t& inside_until_ns);
  void split(Interval time);
  void credit(const PhaseClaim& winner, Interval time);

  PhaseInference inference_;
  bool is_in_step_ = false;
  PhaseTotals step_;

  std::vector<PhaseClaim> claims_;
  std::vector<PhaseClaim> stored_claims_;
  std::vector<Interval> backward_elsewhere_;
  std::vector<const EventRecord*> collectives_;
  std::vector<const EventRecord*> marked_communication_;
  std::vector<InferredSpan> inferred_;
  std::vector<PhaseSpan> spans_;
};

}  // namespace stepscope::detail
