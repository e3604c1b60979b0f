#include "flight/incident_saver.h"

#include <algorithm>
#include <cstdio>
#include <future>
#include <stdexcept>
#include <utility>

#include "base/text.h"
#include "flight/slowdown.h"
#include "flight/wording.h"
#include "formats/json/refusal.h"

namespace stepscope::detail {
namespace {

std::string reason_for(const IncidentRequest& request, const FlightLog& log) {
  std::string reason = request.cause;
  const Key* last = request.kind == IncidentKind::exception ? last_operator(log) : nullptr;
  if (last != nullptr) {
    reason += " The last operator was " + spoken_name(*last) + ".";
  }
  return reason + " " + explain_slowdown(log);
}

}  // namespace

IncidentSaver::IncidentSaver(std::int64_t max_incidents, std::function<void()> heartbeat,
                             std::function<void(std::int64_t)> catch_up)
    : max_incidents_(static_cast<std::size_t>(max_incidents)),
      catch_up_(std::move(catch_up)),
      writer_([this] { write_copies(); }, std::chrono::milliseconds(500)),
      copier_(std::move(heartbeat), std::chrono::milliseconds(200)) {}

void IncidentSaver::report(IncidentRequest request) {
  constexpr int kMostWaiting = 16;
  if (waiting_ >= kMostWaiting) {
    give_up_on(request, "too many are waiting for the disk");
    return;
  }
  ++waiting_;
  copier_.post([this, request = std::move(request)] {
    try {
      const auto copy =
          std::make_shared<Copy>(Copy{.request = request, .snapshot = snapshot_for(request)});
      copy->request.read_ring = nullptr;
      writer_.post([this, copy] {
        unwritten_.push_back(std::move(*copy));
        write_copies();
      });
    } catch (const std::exception& error) {
      give_up_on(request, error.what());
      --waiting_;
    }
  });
}

Incident IncidentSaver::save(const IncidentRequest& request) {
  const FlightSnapshot snapshot = snapshot_for(request);
  std::packaged_task<Incident()> task([&] { return write(request, snapshot); });
  copier_.run_and_wait([] {});
  writer_.run_and_wait([&] { task(); });
  return task.get_future().get();
}

void IncidentSaver::wait() {
  copier_.run_and_wait([] {});
  writer_.run_and_wait([] {});
}

std::vector<Incident> IncidentSaver::incidents() const {
  const std::scoped_lock lock(mutex_);
  return {kept_.begin(), kept_.end()};
}

std::vector<Incident> IncidentSaver::take_new() {
  if (!has_new_.load(std::memory_order_relaxed)) {
    return {};
  }
  const std::scoped_lock lock(mutex_);
  has_new_ = false;
  const std::size_t count = std::min(std::exchange(new_count_, 0), kept_.size());
  return {kept_.end() - static_cast<std::ptrdiff_t>(count), kept_.end()};
}

std::exception_ptr IncidentSaver::close() {
  wait();
  writer_.run_and_wait([this] {
    write_copies();
    lost_ += std::ssize(std::exchange(unwritten_, {}));
  });
  if (lost_ > 0) {
    std::fprintf(stderr, "stepscope: %s not saved\n", counted(lost_, "incident").c_str());
  }
  return pause_.failure();
}

FlightSnapshot IncidentSaver::snapshot_for(const IncidentRequest& request) const {
  if (!request.read_ring) {
    throw std::runtime_error("there is no flight file");
  }
  catch_up_(request.time_ns);
  try {
    return take_snapshot(request.read_ring, {.until_ns = request.time_ns});
  } catch (const Refusal&) {
    throw std::runtime_error("the flight file was truncated or written over");
  }
}

Incident IncidentSaver::write(const IncidentRequest& request, const FlightSnapshot& snapshot) {
  const FlightLog log = decode_flight(snapshot);
  const Incident incident{.kind = request.kind,
                          .step = log.last_step(),
                          .reason = reason_for(request, log),
                          .path = request.place.path_for(log.last_step())};
  // A step has one file, which gives the reasons of all its incidents.
  std::string reasons;
  for (const Incident& earlier : incidents()) {
    reasons += earlier.path == incident.path ? earlier.reason + " " : "";
  }
  save_incident(log, name_of(request.kind), reasons + incident.reason, request.place);
  keep(incident);
  return incident;
}

void IncidentSaver::keep(const Incident& incident) {
  std::filesystem::path surplus;
  {
    const std::scoped_lock lock(mutex_);
    kept_.push_back(incident);
    ++new_count_;
    has_new_ = true;
    if (kept_.size() <= max_incidents_) {
      return;
    }
    surplus = kept_.front().path;
    kept_.pop_front();
    if (std::ranges::find(kept_, surplus, &Incident::path) != kept_.end()) {
      return;
    }
  }
  std::error_code already_moved_away;
  std::filesystem::remove(surplus, already_moved_away);
}

void IncidentSaver::write_copies() noexcept {
  if (unwritten_.empty()) {
    return;
  }
  for (auto copy = unwritten_.begin(); copy != unwritten_.end();) {
    if (pause_.attempt([&] { write(copy->request, copy->snapshot); })) {
      copy = unwritten_.erase(copy);
      --waiting_;
    } else {
      ++copy;
    }
  }
  if (unwritten_.empty()) {
    pause_.resume();
  }
}

/// Its cause is all that is left of it, so the first few are printed.
void IncidentSaver::give_up_on(const IncidentRequest& request, const std::string& why) {
  constexpr std::int64_t kMostPrinted = 10;
  if (++lost_ <= kMostPrinted) {
    std::fprintf(stderr, "stepscope: %s Its steps are not saved, because %s.\n",
                 printable(request.cause).c_str(), printable(why).c_str());
  }
}

}  // namespace stepscope::detail
