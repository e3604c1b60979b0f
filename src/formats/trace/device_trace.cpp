#include "formats/trace/device_trace.h"

#include <algorithm>

#include "base/text.h"
#include "formats/json_fields.h"
#include "formats/trace/lanes.h"
#include "formats/trace/trace_layout.h"

namespace stepscope::detail {
namespace {

/// Above the host's extra tracks, which are in the same process if its id is a device's number.
constexpr std::int64_t kFirstSpareTrack = kFirstExtraTrack + (kFirstExtraTrack / 2);

template <class Item>
std::map<StreamId, std::vector<const Item*>> by_stream(const std::vector<Item>& items) {
  std::map<StreamId, std::vector<const Item*>> streams;
  for (const Item& item : items) {
    streams[item.stream].push_back(&item);
  }
  return streams;
}

}  // namespace

std::int64_t DeviceTraceWriter::add_call(const EventRecord& call, std::int64_t track,
                                         std::int64_t external_id) {
  const std::int64_t correlation = std::ssize(calls_) + 1;
  calls_[&call] = {.correlation = correlation, .track = track, .external_id = external_id};
  return correlation;
}

DeviceTraceWriter::Call DeviceTraceWriter::call_of(const HostCall& call) const {
  const auto known = calls_.find(call.record);
  return known != calls_.end() ? known->second : Call{};
}

void DeviceTraceWriter::write(const DeviceActivity& device) {
  // From Hopper on, a kernel may start before the one before it on its stream has ended. Viewers
  // drop slices that cross, so those go on further tracks, and `args` still name their stream.
  for (auto& [stream, pieces] : by_stream(device.work)) {
    const std::vector<Pieces> lanes = into_lanes(std::move(pieces));
    for (const Pieces& lane : lanes) {
      const bool is_main = &lane == lanes.data();
      const std::int64_t track = add_track(stream, is_main ? "" : ", overlapping work", is_main);
      for (const DeviceWork* work : lane) {
        write_work(*work, track);
        write_launch_arrow(*work, track);
      }
    }
  }
  for (auto& [stream, ranges] : by_stream(device.ranges)) {
    for (const Pieces& lane : into_lanes(std::move(ranges))) {
      const std::int64_t track = add_track(stream, ", ranges");
      for (const DeviceWork* range : lane) {
        write_range(*range, track);
      }
    }
  }
  for (const auto& [stream, syncs] : by_stream(device.syncs)) {
    const std::int64_t track = add_track(stream, ", waits");
    for (const DeviceSync* sync : syncs) {
      write_sync(*sync, track);
    }
  }
}

void DeviceTraceWriter::write_name(const char* what, std::int32_t device, std::int64_t track,
                                   const char* argument, const std::string& text) {
  *out_ << ",\n{\"ph\":\"M\",\"name\":\"" << what << R"(","pid":)" << std::int64_t{device}
        << R"(,"tid":)" << track << R"(,"ts":)";
  out_->microseconds(run_->start_ns + to_trace_time_ns_)
      << R"(,"args":{")" << argument << "\":" << text << "}}";
}

void DeviceTraceWriter::name_device(std::int32_t device) {
  const auto described = std::ranges::find(run_->devices, device, &DeviceInfo::id);
  const std::string& model = described != run_->devices.end() ? described->name : run_->gpu;
  const std::string label = "GPU " + std::to_string(device);
  write_name("process_name", device, kFirstSpareTrack, "name",
             json_string(model.empty() ? label : label + " (" + model + ")"));
  write_name("process_labels", device, kFirstSpareTrack, "labels", json_string(label));
  write_name("process_sort_index", device, kFirstSpareTrack, "sort_index",
             std::to_string(kFirstExtraTrack + device));
}

std::int64_t DeviceTraceWriter::add_track(StreamId stream, const char* suffix, bool is_main) {
  // In a container, the program's id is often 1, and so is the second GPU's.
  const bool shares_pid = stream.device == run_->pid;
  const std::int64_t position = tracks_by_device_[stream.device]++;
  if (position == 0 && !shares_pid) {
    name_device(stream.device);
  }
  // Viewers take a track with the id 0 for the process itself.
  const bool keeps_number =
      is_main && !shares_pid && stream.stream > 0 && stream.stream < kFirstSpareTrack;
  const std::int64_t track = keeps_number ? stream.stream : kFirstSpareTrack + position;
  const std::string name =
      stream.stream < 0 ? "all streams" : "stream " + std::to_string(stream.stream);
  write_name("thread_name", stream.device, track, "name", json_string(name + suffix));
  write_name("thread_sort_index", stream.device, track, "sort_index",
             std::to_string(std::max(stream.stream, 0)));
  return track;
}

void DeviceTraceWriter::open_slice(std::string_view category, std::string_view name,
                                   const DeviceWork& place, std::int64_t track,
                                   const HostCall& call) {
  *out_ << ",\n{\"ph\":\"X\",\"cat\":\"" << category << R"(","name":)" << json_string(name)
        << R"(,"pid":)" << std::int64_t{place.stream.device} << R"(,"tid":)" << track
        << R"(,"ts":)";
  out_->microseconds(place.start_ns + to_trace_time_ns_) << R"(,"dur":)";
  out_->microseconds(place.duration_ns())
      << R"(,"args":{"External id":)" << call_of(call).external_id << R"(,"device":)"
      << std::int64_t{place.stream.device};
}

void DeviceTraceWriter::write_work(const DeviceWork& work, std::int64_t track) {
  open_slice(category_of(work.key->kind), work.key->name, work, track, work.launch);
  *out_ << R"(,"stream":)" << std::int64_t{work.stream.stream} << R"(,"correlation":)"
        << call_of(work.launch).correlation << collective_members(*work.key);
  if (work.key->in_validation) {
    *out_ << R"(,"Validation":true)";
  }
  if (work.bytes >= 0) {
    *out_ << R"(,"bytes":)" << work.bytes;
  }
  if (work.occupancy_percent >= 0) {
    *out_ << R"(,"est. achieved occupancy %":)" << format_fixed(work.occupancy_percent, 6);
  }
  if (work.blocks_per_sm >= 0) {
    *out_ << R"(,"blocks per SM":)" << format_fixed(work.blocks_per_sm, 6);
  }
  *out_ << "}}";
}

void DeviceTraceWriter::write_launch_arrow(const DeviceWork& work, std::int64_t track) {
  const auto known = calls_.find(work.launch.record);
  if (known == calls_.end()) {
    return;
  }
  Call& launch = known->second;
  const auto write_end = [&](std::string_view phase, std::int64_t pid, std::int64_t tid,
                             std::int64_t time_ns) {
    *out_ << ",\n{" << phase << R"(,"cat":"ac2g","name":"ac2g","id":)" << launch.correlation
          << R"(,"pid":)" << pid << R"(,"tid":)" << tid << R"(,"ts":)";
    out_->microseconds(time_ns + to_trace_time_ns_) << "}";
  };
  // A graph's launch has many kernels, and starts its flow once.
  if (!std::exchange(launch.has_arrow, true)) {
    write_end(R"("ph":"s")", run_->pid, launch.track, known->first->start_ns);
  }
  write_end(R"("ph":"f","bp":"e")", work.stream.device, track, work.start_ns);
}

/// Other tools take a slice that has `stream` for work, and one named like a step for a step.
void DeviceTraceWriter::write_range(const DeviceWork& range, std::int64_t track) {
  const std::string& name = range.key->name;
  open_slice(category_of(range.key->kind),
             passes_for_a_step(name) ? std::string(kImpostorPrefix) + name : name, range, track,
             {});
  *out_ << R"(,"On stream":)" << std::int64_t{range.stream.stream} << "}}";
}

/// As an instant, so that it cannot cross another.
void DeviceTraceWriter::write_sync(const DeviceSync& sync, std::int64_t track) {
  const std::int64_t time_ns = sync.call.record->start_ns;
  open_slice("cuda_sync", kSyncNames.at(static_cast<std::size_t>(sync.kind)),
             {.start_ns = time_ns, .end_ns = time_ns, .stream = sync.stream}, track, sync.call);
  *out_ << R"(,"stream":)" << std::int64_t{sync.stream.stream} << R"(,"correlation":)"
        << call_of(sync.call).correlation << R"(,"wait_on_stream":)"
        << std::int64_t{sync.event_stream} << R"(,"wait_on_cuda_event_record_corr_id":)"
        << call_of(sync.event_call).correlation << "}}";
}

}  // namespace stepscope::detail
