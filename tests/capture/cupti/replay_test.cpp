// Published traces, turned back into CUPTI's structs and a host's ranges, against the reader.

#include <stepscope/load.h>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_container_properties.hpp>
#include <nlohmann/json.hpp>

#include <cmath>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <map>

#include "capture/cupti/activity_buffers.h"
#include "capture/cupti/cupti_api.h"
#include "capture/cupti/cupti_decoder.h"
#include "capture/cupti/record_buffer.h"
#include "formats/json/decoding.h"
#include "support/checks.h"
#include "support/scripted_run.h"

namespace test {
namespace {

namespace fs = std::filesystem;
using namespace stepscope::detail;
using nlohmann::json;

CuptiApi real_cupti() {
  try {
    return load_cupti();
  } catch (const std::runtime_error& error) {
    SKIP(error.what());
  }
  return {};
}

CuptiDecoder decoder_for(const CuptiApi& api) {
  return CuptiDecoder([&api](CUpti_CallbackDomain domain, CUpti_CallbackId id) {
    const char* name = nullptr;
    api.callback_name(domain, id, &name);
    return name;
  });
}

json read_events(const fs::path& path) {
  ReadProgress progress;
  const ByteSourcePtr source = decode_to_utf8(open_file(path, progress));
  std::string text;
  std::vector<char> piece(1U << 16U);
  while (const std::size_t size = source->read(piece)) {
    text.append(piece.data(), size);
  }
  return json::parse(text)["traceEvents"];
}

std::int64_t nanoseconds(const json& microseconds) {
  return microseconds.is_number_integer() ? microseconds.get<std::int64_t>() * 1000
                                          : std::llround(microseconds.get<long double>() * 1000);
}

struct Slice {
  const json* event;
  std::string name;
  std::string category;
  std::int64_t start;
  std::int64_t end;

  [[nodiscard]] std::int64_t thread() const { return (*event)["tid"]; }
  [[nodiscard]] std::int64_t argument(const char* key) const {
    return event->value("args", json::object()).value(key, std::int64_t{0});
  }
  [[nodiscard]] bool is_step() const {
    return category == "user_annotation" && name.starts_with("ProfilerStep#");
  }
  [[nodiscard]] bool is_range() const {
    return !is_step() && (category == "cpu_op" || category == "user_annotation");
  }
  [[nodiscard]] bool is_call() const {
    return category == "cuda_runtime" || category == "cuda_driver";
  }
  [[nodiscard]] bool is_work() const {
    return category == "kernel" || category.starts_with("gpu_mem");
  }
};

class Replay {
 public:
  Replay(const fs::path& path, const CuptiApi& api)
      : events_(read_events(path)), decoder_(decoder_for(api)) {
    for (const json& event : events_) {
      if (event["ph"] == "X" && event.contains("cat")) {
        const std::int64_t start = nanoseconds(event["ts"]);
        slices_.push_back({.event = &event,
                           .name = event["name"],
                           .category = event["cat"],
                           .start = start,
                           .end = start + nanoseconds(event["dur"])});
      }
    }
    std::ranges::stable_sort(slices_, {},
                             [](const Slice& slice) { return std::pair(slice.start, -slice.end); });
    for (const Slice& slice : slices_) {
      if (slice.is_call()) {
        launch_times_[slice.argument("correlation")] = slice.start;
      }
      if (slice.is_call() || slice.is_work()) {
        unreported_.emplace(slice.end, &slice);
      }
    }
    run_.recorder().expect_device_records(true);
    play();
  }

  [[nodiscard]] stepscope::Profile profile() const { return run_.profile(); }

  /// From the trace alone: the time of the work that each step launched.
  [[nodiscard]] std::map<std::int64_t, std::int64_t> work_by_step() const {
    std::map<std::int64_t, std::int64_t> times;
    for (const Slice& slice : slices_) {
      if (slice.is_work()) {
        const auto next =
            std::ranges::upper_bound(step_starts_, launch_times_.at(slice.argument("correlation")));
        times[next - step_starts_.begin() - 1] += slice.end - slice.start;
      }
    }
    return times;
  }

 private:
  void play() {
    std::multimap<std::pair<std::int64_t, std::int64_t>, ScriptedRun::Range> open;
    const auto end_until = [&](std::int64_t time) {
      for (; !open.empty() && open.begin()->first.first <= time; open.erase(open.begin())) {
        const ScriptedRun::Range& range = open.begin()->second;
        range.end(open.begin()->first.first);
      }
    };
    begin_step(slices_.front().start - 1);
    std::int64_t order = 0;
    bool has_stepped = false;
    for (const Slice& slice : slices_) {
      end_until(slice.start);
      if (slice.is_step() && std::exchange(has_stepped, true)) {
        run_.close_step(slice.start, true);
        report_until(slice.start);
        begin_step(slice.start);
      } else if (slice.is_range()) {
        const RangeKind kind = slice.category == "cpu_op" ? RangeKind::op : RangeKind::user;
        open.emplace(
            std::pair(slice.end, --order),
            run_.begin(
                slice.name, slice.start,
                {.kind = kind, .thread = thread_of(slice), .async = names_collective(slice.name)}));
        operators_[slice.argument("External id")] = &slice;
      }
    }
    end_until(INT64_MAX);
    run_.close_step(std::ranges::max(slices_, {}, &Slice::end).end + 1);
    report_until(DeviceRecords::kAllComplete);
  }

  void begin_step(std::int64_t time) {
    run_.open_step(std::ssize(step_starts_), time);
    step_starts_.push_back(time);
  }

  std::size_t thread_of(const Slice& slice) {
    const auto [known, is_new] = threads_.try_emplace(slice.thread());
    return known->second = is_new ? run_.add_thread("thread") : known->second;
  }

  /// As CUPTI would: only what has ended by then.
  void report_until(std::int64_t time) {
    buffer_.clear();
    for (; !unreported_.empty() && unreported_.begin()->first <= time;
         unreported_.erase(unreported_.begin())) {
      const Slice& slice = *unreported_.begin()->second;
      slice.is_call() ? add_call(slice) : add_work(slice);
    }
    CUpti_Activity* record = nullptr;
    while (next_record(buffer_.data(), buffer_.size(), &record) == CUPTI_SUCCESS) {
      decoder_.add(*record);
    }
    DeviceRecords records = decoder_.take();
    records.complete_until_ns = time;
    for (const auto& [end, slice] : unreported_) {
      records.complete_until_ns =
          std::min(records.complete_until_ns, launch_times_.at(slice->argument("correlation")));
    }
    run_.recorder().add(records);
  }

  template <class Record>
  void append(Record record, const Slice& slice) {
    record.correlationId = static_cast<std::uint32_t>(slice.argument("correlation"));
    if constexpr (requires { record.start; }) {
      record.start = static_cast<std::uint64_t>(slice.start);
      record.end = static_cast<std::uint64_t>(slice.end);
    }
    if constexpr (requires { record.streamId; }) {
      record.deviceId = static_cast<std::uint32_t>(slice.argument("device"));
      record.streamId = static_cast<std::uint32_t>(slice.argument("stream"));
    }
    if constexpr (requires { record.bytes; }) {
      record.bytes = static_cast<std::uint64_t>(slice.argument("bytes"));
    }
    buffer_.resize(buffer_.size() + sizeof(Record));
    std::memcpy(&buffer_[buffer_.size() - sizeof(Record)], &record, sizeof(Record));
  }

  void add_call(const Slice& slice) {
    const auto maker = operators_.find(slice.argument("External id"));
    if (maker != operators_.end() && maker->second->start <= slice.start &&
        slice.end <= maker->second->end) {
      CUpti_ActivityExternalCorrelation link{};
      link.kind = CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION;
      link.externalKind = kOperatorIdKind;
      link.externalId = static_cast<std::uint64_t>(maker->second->start);
      append(link, slice);
    }
    CUpti_ActivityAPI call{};
    call.kind =
        slice.category == "cuda_driver" ? CUPTI_ACTIVITY_KIND_DRIVER : CUPTI_ACTIVITY_KIND_RUNTIME;
    call.cbid = static_cast<CUpti_CallbackId>(slice.argument("cbid"));
    call.threadId = static_cast<std::uint32_t>(100 + thread_of(slice));
    append(call, slice);
  }

  static std::uint8_t memory_kind(std::string_view text) {
    if (text.starts_with("Pageable")) {
      return CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE;
    }
    if (text.starts_with("Pinned")) {
      return CUPTI_ACTIVITY_MEMORY_KIND_PINNED;
    }
    return text.starts_with("Device") ? CUPTI_ACTIVITY_MEMORY_KIND_DEVICE
                                      : CUPTI_ACTIVITY_MEMORY_KIND_UNKNOWN;
  }

  void add_work(const Slice& slice) {
    const std::string_view name = slice.name;
    if (slice.category == "kernel") {
      CuptiKernel kernel{};
      kernel.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
      kernel.name = slice.name.c_str();
      append(kernel, slice);
    } else if (slice.category == "gpu_memset") {
      CuptiFill fill{};
      fill.kind = CUPTI_ACTIVITY_KIND_MEMSET;
      fill.memoryKind = memory_kind(name.substr(name.find('(') + 1));
      append(fill, slice);
    } else {
      const std::map<std::string_view, std::uint8_t> directions{
          {"HtoD", CUPTI_ACTIVITY_MEMCPY_KIND_HTOD},
          {"DtoH", CUPTI_ACTIVITY_MEMCPY_KIND_DTOH},
          {"DtoD", CUPTI_ACTIVITY_MEMCPY_KIND_DTOD}};
      CuptiCopy copy{};
      copy.kind = CUPTI_ACTIVITY_KIND_MEMCPY;
      copy.copyKind = directions.at(name.substr(std::strlen("Memcpy "), 4));
      copy.srcKind = memory_kind(name.substr(name.find('(') + 1));
      copy.dstKind = memory_kind(name.substr(name.find("> ") + 2));
      append(copy, slice);
    }
  }

  json events_;
  CuptiDecoder decoder_;
  ScriptedRun run_{{.max_keys = 20'000, .max_event_bytes = std::size_t{1} << 28U}};
  std::vector<Slice> slices_;
  std::map<std::int64_t, std::size_t> threads_;
  std::map<std::int64_t, const Slice*> operators_;
  std::map<std::int64_t, std::int64_t> launch_times_;
  std::multimap<std::int64_t, const Slice*> unreported_;
  std::vector<std::int64_t> step_starts_;
  std::vector<std::uint8_t> buffer_;
};

/// Steps are left out, since the replay's begin where the last ended. A stream's copy of a user's
/// range is Kineto's own addition.
std::vector<std::string> rows_of(const stepscope::Profile& profile) {
  std::vector<std::string> rows;
  for (const stepscope::KeyAverage& row : profile.key_averages()) {
    if (!row.key.starts_with("ProfilerStep") && !(row.on_device && row.is_user_annotation) &&
        row.key != "[memory]") {
      rows.push_back(row.key + " x" + std::to_string(row.count));
      for (const double time : {row.cpu_time_total, row.self_cpu_time_total, row.device_time_total,
                                row.self_device_time_total}) {
        rows.back() += " " + std::to_string(std::llround(time * 1000));
      }
    }
  }
  std::ranges::sort(rows);
  return rows;
}

TEST_CASE("CUPTI's records of a published trace give the reader's figures") {
  const char* given = std::getenv("STEPSCOPE_TRACES");
  const fs::path path = fs::path(given != nullptr ? given : STEPSCOPE_PUBLISHED_TRACES) /
                        GENERATE("bert_h100.json.gz", "ddp_nccl.json.gz", "alexnet_sync.json.gz",
                                 "multi_stream_sync.json.gz", "triton.json.gz");
  CAPTURE(path);
  if (!fs::exists(path)) {
    SKIP("the published traces are absent");
  }
  const CuptiApi api = real_cupti();
  const Replay replay(path, api);
  const stepscope::Profile ours = replay.profile();
  std::vector<std::string> differing;
  std::ranges::set_symmetric_difference(rows_of(ours), rows_of(stepscope::load(path)),
                                        std::back_inserter(differing));
  CHECK_THAT(differing, Catch::Matchers::IsEmpty());
  CHECK(ours.key_averages().self_device_time_total() > 0);
  CHECK(ours.losses().dropped_device_records == 0);

  std::map<std::int64_t, std::int64_t> work_by_step;
  for (const auto& segment : ours.data().segments) {
    for (const DeviceWork& work : *segment->device_work) {
      work_by_step[segment->step.value_or(-1)] += work.duration_ns();
    }
  }
  CHECK(work_by_step == replay.work_by_step());
}

TEST_CASE("the decoder demangles, lists untimed work, and follows ids past 32 bits") {
  const CuptiApi api = real_cupti();
  CuptiDecoder decoder = decoder_for(api);
  const auto add = [&](const char* name, std::uint64_t start, std::uint32_t correlation) {
    CuptiKernel kernel{};
    kernel.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
    kernel.name = name;
    kernel.start = kernel.end = start;
    kernel.correlationId = correlation;
    decoder.add(reinterpret_cast<const CUpti_Activity&>(kernel));
  };
  add("_ZN2at6native4fillIfEEvPT_", 5, UINT32_MAX);
  add("f", 6, 1);
  add("unfinished", 0, 2);
  add(nullptr, 7, UINT32_MAX - 1);
  const DeviceRecords records = decoder.take();
  REQUIRE(records.work.size() == 3);
  CHECK(records.untimed_work == std::vector{records.work[1].correlation + 1});
  CHECK(records.work[0].name == "void at::native::fill<float>(float*)");
  CHECK(records.work[1].name == "f");
  CHECK(records.work[1].correlation == records.work[0].correlation + 2);
  CHECK(records.work[2].correlation == records.work[0].correlation - 1);
}

TEST_CASE("buffers are bounded, and only one with records holds the watermark back") {
  ActivityBuffers buffers;
  std::vector<std::uint8_t*> lent;
  while (std::uint8_t* memory = buffers.lend(10 + std::ssize(lent), true)) {
    lent.push_back(memory);
  }
  CHECK(lent.size() == ActivityBuffers::kMost);
  *lent[3] = CUPTI_ACTIVITY_KIND_RUNTIME;
  CHECK(buffers.take_filled(5000).complete_until_ns == 13);
  buffers.take_back(lent[3], 40);
  const std::uint8_t someone_elses = 0;
  buffers.take_back(&someone_elses, 1);
  const ActivityBuffers::Filled filled = buffers.take_filled(6000);
  CHECK(filled.complete_until_ns == 6000);
  REQUIRE(filled.buffers.size() == 1);
  CHECK(buffers.lend(7000, true) == nullptr);
  buffers.reuse(filled.buffers[0].data());
  CHECK(buffers.lend(7000, true) == lent[3]);
  CHECK(buffers.lend(7000, false) != nullptr);
  buffers.set_read(false);
  buffers.take_back(lent[3], 40);
  CHECK(buffers.lend(8000, true) == lent[3]);
}

}  // namespace
}  // namespace test
