#include "capture/job/peers.h"

#include <algorithm>
#include <atomic>
#include <fstream>
#include <map>
#include <mutex>
#include <optional>
#include <utility>

#include "base/background_thread.h"
#include "base/live_lock.h"
#include "capture/job/store_link.h"
#include "capture/session/process.h"
#include "formats/flight/status.h"
#include "run_folder/run_layout.h"
#include "run_folder/statuses.h"

namespace stepscope::detail {
namespace {

/// A rank that is working puts its number and a count there, in the folder and in the store.
constexpr const char* kWorkingKey = "working";

JobAddress& lent_address() {
  static auto* const address = new JobAddress;  // Never destroyed, since it is used during exit.
  return *address;
}

std::filesystem::path working_path(const std::filesystem::path& folder) {
  return folder / ('.' + std::string(kWorkingKey));
}

/// True if `sign` is new, and another rank's.
bool is_news(std::string& last, const std::string& sign, std::int64_t own_rank) {
  return std::exchange(last, sign) != sign && !sign.empty() &&
         !sign.starts_with(std::to_string(own_rank) + ' ');
}

std::int64_t count_live_rings(const std::filesystem::path& folder) {
  return std::ranges::count_if(files_in(folder), [](const std::filesystem::path& file) {
    return file.extension() == kFlightSuffix && is_live(file);
  });
}

}  // namespace

void lend_job_address(JobAddress address) {
  const std::scoped_lock lock(fork_safe_mutex());
  std::swap(lent_address(), address);
}

JobAddress lent_job_address() {
  const std::scoped_lock lock(fork_safe_mutex());
  return lent_address();
}

/// The store's thread may be stuck, and so outlive its owner.
struct Peers::Shared {
  const std::filesystem::path folder;
  const std::string worker;
  const JobAddress address;
  const std::string restarts = find_restart_count();
  std::atomic<bool> is_in_round{false};
  std::atomic<bool> has_heard_work{false};

  std::mutex mutex{};  ///< Never held across a call to the store.
  std::optional<std::string> unsent_sign{};
  std::optional<std::string> unsent_status{};
  bool gathers = false;
  std::map<std::int64_t, std::string> saved{};

  // The thread's own.
  std::optional<StoreLink> link{};
  std::string last_sign{};
  bool has_failed = false;

  [[nodiscard]] std::filesystem::path copy_path(std::int64_t rank) const {
    return status_path(folder, worker + std::string(kSentRankMark) + std::to_string(rank));
  }

  void run_round() {
    StoreLink& store = link ? *link : connect();
    std::unique_lock lock(mutex);
    const std::optional<std::string> sign = std::exchange(unsent_sign, {});
    const std::optional<std::string> status = std::exchange(unsent_status, {});
    const bool fetches = gathers;
    lock.unlock();
    if (is_news(last_sign, store.get(kWorkingKey).value_or(""), address.place.rank)) {
      has_heard_work = true;
    }
    if (sign) {
      store.set(kWorkingKey, *sign);
    }
    if (status) {
      store.set("status/" + std::to_string(address.place.rank), *status);
    }
    for (std::int64_t rank = 0; fetches && rank < address.place.world_size; ++rank) {
      if (rank != address.place.rank) {
        save(rank, store.get("status/" + std::to_string(rank)).value_or(""));
      }
    }
  }

  StoreLink& connect() {
    StoreLink& made =
        link.emplace(address.store, address.place.world_size, std::chrono::seconds(5));
    made.enter(restarts + "/flight");
    return made;
  }

  void save(std::int64_t rank, const std::string& text) {
    const std::scoped_lock lock(mutex);
    if (!gathers || std::exchange(saved[rank], text) == text) {
      return;
    }
    if (std::error_code never_made; text.empty()) {
      std::filesystem::remove(copy_path(rank), never_made);
    } else if (const auto [name, status] =
                   std::pair(text.substr(0, text.find('\n')), text.substr(text.find('\n') + 1));
               !is_written_here(name, status)) {
      replace_small_file(copy_path(rank), status);
    }
  }

  /// Workers on two hosts may have the same name.
  [[nodiscard]] bool is_written_here(const std::string& name, const std::string& status) const {
    std::string own;
    std::getline(std::ifstream(status_path(folder, std::filesystem::path(name).filename())), own);
    const auto identity = [](const std::string& text) {
      return text.substr(0, text.find("\"state\""));
    };
    return identity(own) == identity(status);
  }
};

Peers::Peers(std::filesystem::path folder, std::string worker, JobAddress address)
    : shared_(new Shared{.folder = std::move(folder),
                         .worker = std::move(worker),
                         .address = std::move(address)}) {
  std::getline(std::ifstream(working_path(shared_->folder)), last_sign_);
  if (shared_->address.store &&
      count_live_rings(shared_->folder) < shared_->address.place.world_size) {
    thread_ = std::make_unique<BackgroundThread>();
  }
}

Peers::~Peers() {
  if (std::error_code already_gone; signs_ > 0) {
    std::filesystem::remove(working_path(shared_->folder), already_gone);
  }
  if (shared_->is_in_round) {
    std::ignore = thread_.release();  // If it is stuck in the store, joining it would hang us too.
  }
}

bool Peers::exchange(bool is_working) {
  const std::int64_t rank = shared_->address.place.rank;
  std::string sign;
  std::getline(std::ifstream(working_path(shared_->folder)), sign);
  const bool has_news = is_news(last_sign_, sign, rank);
  if (is_working) {
    sign = std::to_string(rank) + ' ' + std::to_string(++signs_);
    replace_small_file(working_path(shared_->folder), sign);
    const std::scoped_lock lock(shared_->mutex);
    shared_->unsent_sign = sign;
  }
  post_round();
  return shared_->has_heard_work.exchange(false) || has_news;
}

void Peers::publish(std::string status) {
  // Every rank asking for every other's status would be too much for the store of a large job.
  constexpr std::int64_t kLargestSmallJob = 32;
  const RankInJob place = shared_->address.place;
  {
    const std::scoped_lock lock(shared_->mutex);
    shared_->unsent_status = shared_->worker + '\n' + std::move(status);
    shared_->gathers = place.rank == 0 || place.world_size <= kLargestSmallJob;
  }
  post_round();
}

void Peers::withdraw() {
  {
    const std::scoped_lock lock(shared_->mutex);
    shared_->unsent_status = "";
    shared_->gathers = false;
    for (const auto& [rank, text] : std::exchange(shared_->saved, {})) {
      std::error_code never_made;
      std::filesystem::remove(shared_->copy_path(rank), never_made);
    }
  }
  post_round();
}

void Peers::post_round() {
  if (!thread_ || shared_->is_in_round.exchange(true)) {
    return;
  }
  thread_->post([shared = shared_] {
    try {
      if (!shared->has_failed) {
        shared->run_round();
      }
    } catch (const std::exception&) {
      // Its host has most likely died, and LibTorch would print a stack for each new try. The
      // verdict says which ranks were not heard from.
      shared->has_failed = true;
    }
    shared->is_in_round = false;
  });
}

}  // namespace stepscope::detail
