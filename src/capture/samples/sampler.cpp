#include "capture/samples/sampler.h"

#include <utility>

#include "base/clock.h"
#include "base/text.h"
#include "capture/samples/child_sampler.h"
#include "formats/samples_json.h"
#include "tables/source_lines.h"

namespace stepscope::detail {

Sampler::Sampler(const SamplingOptions& options, bool with_source,
                 const std::filesystem::path& mailbox)
    : with_source_(with_source),
      start_ns_(Clock::steady_now()),
      children_(ChildMailbox::create(mailbox)),
      loop_(children_),
      sorter_(options.guesses_steps, SampleTable::kUsualRows),
      threads_(options,
               {.prepare =
                    [this] {
                      collect_letters();
                      return loop_.loop_thread();
                    },
                .receive = [this](RawSamples samples,
                                  bool is_flush) { receive(std::move(samples), is_flush); }}) {
  sample_forked_children(children_, options);
}

Sampler::~Sampler() {
  if (!has_stopped_) {
    sample_forked_children(nullptr, {});
    children_->close();
  }
}

void Sampler::halt() {
  loop_.leave_step();
  has_stopped_ = true;
  sample_forked_children(nullptr, {});
  threads_.halt();
  children_->close();
}

void Sampler::report_to(ProfileData& data) const {
  if (!sees_waiting_) {
    data.notices.emplace_back(
        "waiting threads are not sampled, because /proc does not say where they are");
  }
  if (const std::chrono::nanoseconds time(unsampled_ns_); time > std::chrono::seconds(1)) {
    data.notices.push_back(
        format_duration(time) +
        " of processor time has no samples, because its threads block SIGURG, or "
        "ended before they were found");
  }
  if (const std::int64_t lost = children_->lost_letters(); lost > 0) {
    data.notices.push_back("the last samples of " + counted(lost, "worker") +
                           " were lost, because too many ended at once");
  }
  if (std::string failure = threads_.failure(); !failure.empty()) {
    data.notices.push_back(std::move(failure));
  }
  const std::scoped_lock lock(mutex_);
  data.samples = {latest_};
}

/// Far more often than they are read, so that the mailbox has room.
void Sampler::collect_letters() {
  constexpr std::size_t kMostWaiting = 512;
  const std::scoped_lock lock(mutex_);
  if (letters_.size() < kMostWaiting) {
    children_->receive([this](std::string_view letter) { letters_.emplace_back(letter); });
  }
}

void Sampler::receive(RawSamples samples, bool is_flush) {
  const std::int64_t now_ns = Clock::steady_now();
  LoopProgress progress = loop_.progress(now_ns);
  progress.has_stopped = has_stopped_;
  sorter_.add(std::move(samples), progress);
  collect_letters();
  std::unique_lock lock(mutex_);
  const std::vector<std::string> letters = std::exchange(letters_, {});
  lock.unlock();
  for (const std::string& letter : letters) {
    for (const auto& sent : samples_from(letter)) {
      sorter_.add(*sent);
    }
  }
  unsampled_ns_ = sorter_.unsampled_ns();
  loop_.copy_totals(sorter_.samples().totals);
  const auto copy = std::make_shared<Samples>(sorter_.samples());
  if (is_flush || now_ns >= next_source_ns_) {
    next_source_ns_ = now_ns + ((now_ns - start_ns_) / 2);
    sees_waiting_ = can_see_waiting_threads();
    if (with_source_) {
      add_source_of_hot_lines({copy}, sorter_.samples().source);
      copy->source = sorter_.samples().source;
    }
  }
  lock.lock();
  latest_ = copy;
}

}  // namespace stepscope::detail
