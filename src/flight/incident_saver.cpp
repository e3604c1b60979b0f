#include "flight/incident_saver.h"

#include <algorithm>
#include <cstdio>
#include <future>
#include <stdexcept>
#include <utility>

#include "base/text.h"
#include "flight/slow_line.h"
#include "flight/slowdown.h"
#include "flight/wording.h"
#include "formats/json/refusal.h"

namespace stepscope::detail {
namespace {

Incident describe_incident(const IncidentRequest& request, const FlightLog& log) {
  Incident incident{.kind = request.kind,
                    .step = log.last_step(),
                    .reason = request.cause,
                    .path = request.place.path_for(log.last_step())};
  if (request.kind == IncidentKind::hang) {
    incident.location = WorkerStatus{.threads = request.stacks}.place().line;
    return incident;
  }
  if (request.kind == IncidentKind::out_of_memory) {
    incident.location = request.location;
    return incident;
  }
  if (const Key* last = request.kind == IncidentKind::exception ? last_operator(log) : nullptr) {
    incident.reason += " The last operator was " + spoken_name(*last) + ".";
  }
  incident.reason += " " + explain_slowdown(log);
  if (const std::optional<SlowLine> line = find_slow_line(log)) {
    incident.reason += " " + line->sentence;
    incident.location = line->location;
  }
  return incident;
}

}  // namespace

IncidentSaver::IncidentSaver(std::int64_t max_incidents, Client client)
    : max_incidents_(static_cast<std::size_t>(max_incidents)),
      client_(std::move(client)),
      writer_(
          [this] {
            write_copies();
            writer_ns_ = thread_cpu_ns();
          },
          std::chrono::milliseconds(500)),
      copier_(
          [this] {
            client_.heartbeat();
            copier_ns_ = thread_cpu_ns();
          },
          std::chrono::milliseconds(200)) {}

void IncidentSaver::withdraw_hang() {
  const auto withdraw = [this] {
    const auto is_hang = [](const Copy& copy) { return copy.request.kind == IncidentKind::hang; };
    waiting_ -= static_cast<int>(std::erase_if(unwritten_, is_hang));
    const std::scoped_lock lock(mutex_);
    const auto hang = std::ranges::find(kept_, IncidentKind::hang, &Incident::kind);
    if (hang == kept_.end()) {
      return;
    }
    const std::filesystem::path path = hang->path;
    new_count_ -= std::cmp_less_equal(kept_.end() - hang, new_count_) ? 1 : 0;
    kept_.erase(hang);
    if (std::error_code gone; std::ranges::find(kept_, path, &Incident::path) == kept_.end()) {
      std::filesystem::remove(path, gone);
    }
  };
  copier_.post([this, withdraw] { writer_.post(withdraw); });  // After the hang's own turn.
}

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
  client_.catch_up(request.time_ns);
  try {
    return take_snapshot(request.read_ring,
                         {.until_ns = request.time_ns, .last_step = request.step});
  } catch (const Refusal&) {
    throw std::runtime_error("the flight file was truncated or written over");
  }
}

Incident IncidentSaver::write(const IncidentRequest& request, const FlightSnapshot& snapshot) {
  FlightLog log = decode_flight(snapshot);
  log.samples = client_.recent_samples();
  std::erase_if(log.samples, [&](const FlightSample& sample) {
    return sample.time.end_ns < snapshot.from_ns || sample.time.end_ns > snapshot.until_ns;
  });
  const Incident incident = describe_incident(request, log);
  // A step has one file, which gives the reasons of all its incidents.
  std::string reasons;
  Incident heading = incident;
  for (const Incident& earlier : incidents()) {
    const bool is_over =
        earlier.kind == IncidentKind::hang && incident.kind == IncidentKind::slow_step;
    reasons += earlier.path == incident.path && !is_over ? earlier.reason + " " : "";
    // Looking into a lack of memory may make its step slow, which must not hide it.
    if (earlier.path == incident.path && earlier.kind == IncidentKind::out_of_memory) {
      heading = earlier;
    }
  }
  save_incident(log, name_of(heading.kind), reasons + incident.reason, request.place,
                {.location = heading.location, .threads = request.stacks});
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
