#include "loop/run.h"

#include <stepscope/require.h>

#include <algorithm>
#include <array>
#include <random>
#include <ranges>
#include <stdexcept>
#include <utility>

#include "base/names.h"

namespace stepscope::detail {
namespace {

struct CallbackPair {
  HookList::Callback begin;
  HookList::Callback end;
};

// In the order of Run::Kind.
constexpr std::array<CallbackPair, 6> kCallbacks{{
    {.begin = &Hook::on_run_begin, .end = &Hook::on_run_end},
    {.begin = &Hook::on_epoch_begin, .end = &Hook::on_epoch_end},
    {.begin = &Hook::on_fetch_begin, .end = &Hook::on_fetch_end},
    {.begin = &Hook::on_step_begin, .end = &Hook::on_step_end},
    {.begin = &Hook::on_phase_begin, .end = &Hook::on_phase_end},
    {.begin = &Hook::on_validation_begin, .end = &Hook::on_validation},
}};

std::string random_id() {
  std::random_device source;
  return std::to_string(std::uniform_int_distribution<std::uint64_t>()(source));
}

}  // namespace

Run::Run(LoopOptions options)
    : ledger_(std::move(options.clock)),
      step_(options.first_step),
      epoch_(options.first_epoch),
      resume_epoch_(epoch_),
      batches_done_(options.first_batch.value_or(0)),
      lacks_first_batch_(step_ > 0 && !options.first_batch),
      has_inherited_id_(!options.training_id.empty()),
      training_id_(has_inherited_id_ ? std::move(options.training_id) : random_id()),
      hook_state_(std::move(options.hook_state)) {
  require_at_least("LoopOptions::first_step", step_, 0);
  require_at_least("LoopOptions::first_epoch", epoch_, 0);
  require_at_least("LoopOptions::first_batch", batches_done_, 0);
}

void Run::add(std::shared_ptr<Hook> hook, HookOptions options) {
  if (stepped_ || finished_ || frames_.size() > 1 || inside_hook()) {
    throw std::logic_error(
        "stepscope: Loop::add() was called after training began; add every hook before the first "
        "step");
  }
  rethrow_hook_error();
  hooks_.add(std::move(hook), std::move(options), frames_.empty() ? nullptr : &Hook::on_run_begin);
  rethrow_hook_error();
}

Guard Run::begin_epoch(EpochLength length, bool obeys_stop) {
  enter("epoch");
  for (const Kind kind : {Kind::epoch, Kind::step, Kind::validation}) {
    refuse_inside(kind,
                  "Loop::epoch() was called inside an epoch, step or validation pass; end that "
                  "first, or use Loop::validation(range) for held-out batches");
  }
  if (stop_requested_ && obeys_stop) {
    return {};
  }
  epoch_length_ = std::move(length);
  if (resume_epoch_ != epoch_) {
    resume_at(epoch_, 0);  // The rest of the epoch before will never come.
  }
  return open(Kind::epoch, Audience::all);
}

Guard Run::begin_step() {
  prepare_step();
  return open_step();
}

bool Run::begin_fetched_step(const std::function<bool()>& fetch, Guard& step) {
  rethrow_hook_error();
  if (stop_requested_ || finished_) {
    return false;
  }
  Guard fetching = begin_fetch();
  bool has_batch = false;
  try {
    has_batch = fetch();
  } catch (...) {
    report_exception(std::current_exception());
    throw;
  }
  if (!has_batch) {
    complete_epoch();
  }
  step = end_fetch(fetching, has_batch);
  return has_batch;
}

Guard Run::begin_fetch() {
  prepare_step();
  has_batch_ = false;
  return open(Kind::fetch, Audience::due, kDataPhase);
}

Guard Run::end_fetch(Guard& fetch, bool has_batch) {
  has_batch_ = has_batch;
  fetch.end();
  rethrow_hook_error();
  return has_batch && !finished_ ? open_step() : Guard{};
}

Guard Run::begin_phase(std::string_view name) {
  if (name.empty()) {
    throw std::invalid_argument("stepscope: the phase's name is empty; name it, as in \"forward\"");
  }
  enter("phase");
  const bool stepping = innermost(Kind::step) != nullptr || innermost(Kind::fetch) != nullptr;
  return open(Kind::phase, stepping ? Audience::due : Audience::untriggered, name);
}

Guard Run::begin_validation() {
  enter("validation");
  if (innermost(Kind::validation) != nullptr) {
    return {};
  }
  pass_metrics_.begin(++passes_);
  pass_counts_.clear();
  return open(Kind::validation, Audience::all);
}

void Run::end(std::uint64_t frame_id, bool unwinding) noexcept {
  const auto frame = std::ranges::find(frames_, frame_id, &Frame::id);
  if (frame == frames_.end()) {
    return;
  }
  const bool is_step = frame->kind == Kind::step;
  if (is_step && !frame->outcome) {
    const bool in_catch_block = std::current_exception() != handled_at_step_begin_;
    frame->outcome = in_catch_block ? StepOutcome::interrupted : StepOutcome::completed;
  }
  const bool ends_normally =
      is_step ? frame->outcome == StepOutcome::completed : frame->kind == Kind::validation;
  if (unwinding) {
    announce_exception();
  } else if (ends_normally && !exception_ && !interrupted_) {
    recover();  // One that was reported may yet be passed on; one that only unwound was caught.
  }
  close(frame_id);
}

void Run::complete_step() noexcept {
  interrupted_ = false;
  set_outcome_of_step(StepOutcome::completed);
}

void Run::complete_epoch() noexcept {
  if (innermost(Kind::epoch) != nullptr) {
    resume_epoch_ = epoch_ + 1;
    batches_done_ = 0;
  }
}

std::uint64_t Run::iterated_frame() const {
  const Frame* frame = innermost(Kind::validation);
  frame = frame != nullptr ? frame : innermost(Kind::epoch);
  return frame != nullptr ? frame->id : 0;
}

void Run::leave_iteration(std::uint64_t frame_id, bool unwinding) noexcept {
  const auto frame = std::ranges::find(frames_, frame_id, &Frame::id);
  if (frame == frames_.end()) {
    return;
  }
  if (unwinding) {
    report_interruption();
    announce_exception();
  } else if (frame->kind == Kind::epoch) {
    set_outcome_of_step(StepOutcome::left_early);
  }
}

void Run::resume_at(std::int64_t epoch, std::int64_t batches_done) {
  epoch_ = resume_epoch_ = epoch;
  batches_done_ = batches_done;
  lacks_first_batch_ = false;
}

void Run::finish() noexcept {
  if (std::exchange(finished_, true)) {
    return;
  }
  if (std::uncaught_exceptions() > exceptions_at_creation_) {
    announce_exception();
  }
  // A run with no steps still begins and ends, so that hooks can say why they have nothing.
  close(frames_.empty() ? push(Kind::run, Audience::all) : frames_.front().id);
}

void Run::report_exception(std::exception_ptr exception) noexcept {
  exception_ = std::move(exception);
  announce_exception();
}

void Run::recover() noexcept {
  if (std::uncaught_exceptions() == 0 && !inside_hook()) {
    exception_ = nullptr;
    exception_announced_ = interrupted_ = false;
  }
}

void Run::rethrow_hook_error() {
  if (hooks_.has_error() && !inside_hook()) {
    const std::exception_ptr error = hooks_.take_error();
    report_exception(error);
    std::rethrow_exception(error);
  }
}

void Run::enter(std::string_view call) {
  rethrow_hook_error();
  if (finished_ && !inside_hook()) {
    throw std::logic_error("stepscope: Loop::" + std::string(call) +
                           "() was called after the run finished; use a new Loop");
  }
  recover();
  if (frames_.empty()) {
    push(Kind::run, Audience::all);
    rethrow_hook_error();
  }
}

void Run::refuse_inside(Kind kind, std::string_view message) const {
  if (innermost(kind) != nullptr) {
    throw std::logic_error("stepscope: " + std::string(message));
  }
}

void Run::prepare_step() {
  enter("step");
  for (const Kind kind : {Kind::step, Kind::fetch}) {
    refuse_inside(kind,
                  "a step began inside another step; Loop::epoch() makes its own steps, and "
                  "Loop::phase() marks a part of one");
  }
  refuse_inside(Kind::validation,
                "a step began inside a validation pass; end the pass first, since validation "
                "batches are not steps");
  hooks_.test_triggers(step_ + 1);
  rethrow_hook_error();
  ledger_.open();
}

Guard Run::open_step() {
  stepped_ = true;
  step_outcome_ = StepOutcome::completed;
  handled_at_step_begin_ = std::current_exception();
  batches_done_ += innermost(Kind::epoch) != nullptr ? 1 : 0;
  step_metrics_.begin(step_);
  step_counts_.swap(waiting_counts_);
  waiting_counts_.clear();
  return open(Kind::step, Audience::due);
}

Guard Run::open(Kind kind, Audience audience, std::string_view name) {
  Guard guard(shared_from_this(), push(kind, audience, name));
  rethrow_hook_error();
  return guard;
}

std::uint64_t Run::push(Kind kind, Audience audience, std::string_view name) {
  const std::uint64_t id = ++last_frame_id_;
  frames_.push_back({.kind = kind,
                     .id = id,
                     .audience = audience,
                     .began = ledger_.now(),
                     .name = std::string(name)});
  hooks_.begin(kCallbacks[static_cast<std::size_t>(kind)].begin, audience);
  resume_charging();
  return id;
}

void Run::close(std::uint64_t frame_id) noexcept {
  // Hooks may open frames of their own, so the frame is looked up again after each call.
  const auto find = [&] { return std::ranges::find(frames_, frame_id, &Frame::id); };
  if (find()->ending) {
    return;
  }
  const Kind kind = find()->kind;
  const Audience audience = find()->audience;
  // Phases and passes may overlap, as when a guard is reassigned; the rest end what they hold.
  if (kind != Kind::phase && kind != Kind::validation) {
    while (frames_.back().id != frame_id && !frames_.back().ending) {
      close(frames_.back().id);
    }
  }
  find()->ending = true;
  if (kind == Kind::phase) {
    std::rotate(find(), find() + 1, frames_.end());  // So that Context::phase() names this one.
  }
  if (kind == Kind::step) {
    step_outcome_ = context_.failing() ? StepOutcome::interrupted
                                       : find()->outcome.value_or(StepOutcome::interrupted);
    handled_at_step_begin_ = nullptr;
  }
  hooks_.end(kCallbacks[static_cast<std::size_t>(kind)].end, audience);

  if (kind == Kind::step) {
    if (hooks_.has_error()) {
      step_outcome_ = StepOutcome::interrupted;  // The hook may have been updating weights.
    }
    ledger_.close(true);
    hooks_.end_unmeasured(&Hook::on_step_timed, audience);
    ++step_;
  } else if (kind == Kind::fetch && (!has_batch_ || hooks_.has_error())) {
    ledger_.close(false);
  } else if (kind == Kind::epoch) {
    epoch_length_ = {};
    ++epoch_;
  } else if (kind == Kind::run) {
    finished_duration_ = ledger_.now() - find()->began;
    metric_sources_.clear();
  }
  frames_.erase(find());
  resume_charging();
}

void Run::set_outcome_of_step(StepOutcome outcome) noexcept {
  if (const auto step = std::ranges::find(frames_, Kind::step, &Frame::kind);
      step != frames_.end()) {
    step->outcome = outcome;
  }
}

void Run::announce_exception() noexcept {
  if (!frames_.empty() && !std::exchange(exception_announced_, true)) {
    hooks_.end(&Hook::on_exception, Audience::all);
    resume_charging();
  }
}

void Run::resume_charging() noexcept {
  const Frame* part = innermost_part();
  if (innermost(Kind::validation) != nullptr) {
    ledger_.charge_to(Account::validation);
  } else if (inside_hook()) {
    ledger_.charge_to(Account::hook, *hooks_.running_name());
  } else if (part == nullptr) {
    ledger_.charge_to(Account::other);
  } else if (part->name == kDataPhase) {
    ledger_.charge_to(Account::data);
  } else {
    ledger_.charge_to(Account::phase, part->name);
  }
}

std::map<std::string, double> Run::metrics_of_sources() const {
  const Frame* step = innermost(Kind::step);
  const bool has_ended = step != nullptr ? step->ending : stepped_;
  std::map<std::string, double> metrics;
  if (has_ended && innermost(Kind::validation) == nullptr && innermost(Kind::fetch) == nullptr) {
    for (const auto& source : metric_sources_) {
      metrics.merge(source(context_));
    }
  }
  return metrics;
}

const Run::Frame* Run::innermost(Kind kind) const {
  const auto outward = std::views::reverse(frames_);
  const auto found = std::ranges::find(outward, kind, &Frame::kind);
  return found == outward.end() ? nullptr : &*found;
}

const Run::Frame* Run::innermost_part() const {
  for (const Frame& frame : std::views::reverse(frames_)) {
    if (frame.kind == Kind::fetch || frame.kind == Kind::phase || frame.kind == Kind::validation) {
      return &frame;
    }
  }
  return nullptr;
}

}  // namespace stepscope::detail
