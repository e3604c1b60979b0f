#include <stepscope/export_files.h>
#include <stepscope/profiler.h>
#include <stepscope/require.h>

#include <cstdio>
#include <exception>
#include <mutex>
#include <stdexcept>
#include <string>
#include <utility>

#include "capture/operators/observer.h"
#include "capture/session/active_session.h"
#include "capture/session/options.h"
#include "capture/session/process.h"
#include "capture/session/session.h"
#include "formats/trace/metadata.h"
#include "model/roles.h"

namespace stepscope {
namespace {

// Set while this thread is inside `on_trace_ready`.
thread_local const detail::Session* announcing = nullptr;

Profile snapshot(const std::shared_ptr<detail::Session>& session, const ProfilingOptions& options,
                 const detail::Watchlist& models, detail::SnapshotOptions wanted) {
  if (session) {
    wanted.announcing = announcing == session.get();
    return Profile(session->snapshot(wanted));
  }
  auto data = std::make_shared<detail::ProfileData>();
  data->run = detail::describe_options(options);
  data->run.has_layers = data->run.has_layers || !models.empty();
  data->why_empty = "nothing was recorded, because the profiler has not started";
  return Profile(std::move(data));
}

void require_running(const detail::Session* session, const char* call) {
  if (session == nullptr || !session->is_running()) {
    throw std::logic_error(std::string("stepscope: Profiler::") + call +
                           "() needs a running profiler; call start() first");
  }
}

/// Runs `second` even if `first` throws.
void run_both(const auto& first, const auto& second) {
  try {
    first();
  } catch (...) {
    second();
    throw;
  }
  second();
}

}  // namespace

Profiler::Profiler(ProfilingOptions options)
    : options_(std::move(options)), models_(std::make_shared<detail::Watchlist>()) {
  detail::check_options(options_);
}

Profiler::Profiler(Profiler&& other) noexcept = default;

Profiler::~Profiler() {
  try {
    if (running()) {
      stop();
    }
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
  } catch (...) {
    std::fputs("stepscope: on_trace_ready threw something that is not a std::exception\n", stderr);
  }
  if (running()) {
    detail::orphan_active_session();
  }
}

void Profiler::start(std::int64_t first_step) {
  require_at_least("the first step", first_step, 0);
  if (options_.trace_per == TracePer::epoch) {
    throw std::invalid_argument(
        "stepscope: TracePer::epoch needs a loop that has epochs; use a ProfilingHook");
  }
  start_session(false, first_step)->begin_step(first_step, false);
}

void Profiler::step() {
  const auto current = session();
  if (current && current->is_inherited()) {
    return;
  }
  require_running(current.get(), "step");
  if (current->is_driven() || announcing == current.get()) {
    throw std::logic_error(
        "stepscope: Profiler::step() was called from on_trace_ready or on a hook's profiler; leave "
        "the stepping to the loop");
  }
  const std::int64_t ending = current->step_num();
  run_both(
      [&] {
        if (current->end_step(true)) {
          announce_cycle(*current);
        }
      },
      [&] {
        if (current->step_num() != ending) {
          current->begin_step(current->step_num(), false);
        }
      });
}

void Profiler::stop() {
  const auto current = session();
  if (current && current->is_inherited()) {
    return;
  }
  require_running(current.get(), "stop");
  if (std::uncaught_exceptions() > 0) {
    current->report_exception();
  }
  const bool cycle_ended = detail::end_active_session(*current);
  run_both([&] { current->close_files(); },
           [&] {
             if (cycle_ended) {
               announce_cycle(*current);
             }
           });
}

void Profiler::report_exception() {
  if (const auto current = session()) {
    current->report_exception();
  }
}

void Profiler::watch_tensors(const void* model, ModelOutline outline) {
  outline.name = models_->name_for(model, outline.name);
  models_->add(outline, true);
  if (const auto current = session()) {
    current->find_owners();
  }
}

std::vector<std::uint32_t> Profiler::watch_outline(const ModelOutline& model) {
  if (model.name.empty()) {
    throw std::invalid_argument("stepscope: a model's name is empty; give it one");
  }
  std::vector<std::uint32_t> layers = models_->add(model, false);
  if (const auto current = session()) {
    current->find_owners();
  }
  return layers;
}

void Profiler::note_tensors(const std::vector<TrainingTensor>& tensors) {
  if (const auto current = session()) {
    current->note_tensors(tensors);
  }
}

bool Profiler::follows_memory() const {
  const auto current = session();
  return current && current->follows_memory();
}

bool Profiler::is_watching() const {
  return !models_->empty();
}

void Profiler::enter_layer(std::uint32_t layer) {
  detail::set_observed_layer(layer);
  detail::mark_layer_for_kineto(layer);
}

void Profiler::begin_checkpoint() {
  if (const auto current = session()) {
    current->begin_span(detail::RangeKind::hook, detail::kCheckpointPhase);
  }
}

void Profiler::end_checkpoint() {
  if (const auto current = session()) {
    current->end_span(detail::RangeKind::hook, detail::kCheckpointPhase);
  }
}

void Profiler::count(std::string_view name, double amount) {
  if (const auto current = session()) {
    current->count(name, amount);
  }
}

std::map<std::string, double> Profiler::take_metrics() {
  const auto current = session();
  return current ? current->take_metrics() : std::map<std::string, double>();
}

void Profiler::toggle_collection(bool enable) {
  const auto current = session();
  if (!current || !current->is_inherited()) {
    require_running(current.get(), "toggle_collection");
    current->set_collecting(enable);
  }
}

void Profiler::add_metadata_json(const std::string& key, const std::string& json) {
  std::unique_lock lock(detail::fork_safe_mutex());
  // A copy, because traces on their way to disk share the old one.
  const auto metadata =
      std::make_shared<detail::Metadata>(metadata_ ? *metadata_ : detail::Metadata());
  detail::add_metadata(*metadata, key, json);
  metadata_ = metadata;
  lock.unlock();
  if (const auto current = session()) {
    current->set_metadata(metadata);
  }
}

bool Profiler::running() const {
  const auto current = session();
  return current && current->is_running();
}

bool Profiler::is_recording() const {
  const auto current = session();
  return current && current->is_recording();
}

std::int64_t Profiler::step_num() const {
  const auto current = session();
  return current ? current->step_num() : 0;
}

std::int64_t Profiler::recorded_steps() const {
  const auto current = session();
  return current ? current->recorded_steps() : 0;
}

Profile Profiler::profile() const {
  return snapshot(session(), options_, *models_, {});
}

Profile Profiler::whole_profile() const {
  return snapshot(session(), options_, *models_, {.whole_run = true});
}

Profile Profiler::job_profile() const {
  const auto current = session();
  if (!current) {
    throw std::logic_error("stepscope: there is no job's profile yet; call start() first");
  }
  return current->job_profile();
}

KeyAverages Profiler::key_averages(const GroupingOptions& grouping) const {
  return snapshot(session(), options_, *models_, {.with_events = false}).key_averages(grouping);
}

LayerTree Profiler::layers() const {
  return snapshot(session(), options_, *models_, {.with_events = false}).layers();
}

LayerTree Profiler::ranges() const {
  return snapshot(session(), options_, *models_, {.with_events = false}).ranges();
}

EventList Profiler::events(const EventOptions& options) const {
  return profile().events(options);
}

std::string Profiler::table(const TableOptions& options) const {
  return events().table(options);
}

void Profiler::export_chrome_trace(const std::filesystem::path& path) const {
  const auto current = session();
  if (!current) {
    throw std::logic_error("stepscope: there is no trace to export yet; call start() first");
  }
  if (!current->is_inherited()) {
    stepscope::export_chrome_trace(profile(), path);
  }
}

std::vector<std::filesystem::path> Profiler::trace_files() const {
  const auto current = session();
  return current ? current->trace_files() : std::vector<std::filesystem::path>{};
}

std::shared_ptr<detail::Session> Profiler::session() const {
  const std::scoped_lock lock(detail::fork_safe_mutex());
  return session_;
}

std::shared_ptr<detail::Session> Profiler::start_session(bool driven, std::int64_t first_step) {
  auto started = detail::start_active_session(options_, models_, driven, first_step);
  auto previous = started;  // Released after the lock.
  std::unique_lock lock(detail::fork_safe_mutex());
  session_.swap(previous);
  auto metadata = metadata_;
  lock.unlock();
  started->set_metadata(std::move(metadata));
  return started;
}

void Profiler::announce_cycle(const detail::Session& session) {
  if (options_.on_trace_ready) {
    const std::int64_t start_ns = detail::Clock::steady_now();
    const detail::Session* outer = std::exchange(announcing, &session);
    run_both([&] { options_.on_trace_ready(*this); }, [&] { announcing = outer; });
    this->session()->charge_callback(detail::Clock::steady_now() - start_ns);
  }
}

}  // namespace stepscope
