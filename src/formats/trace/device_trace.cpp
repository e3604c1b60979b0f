#include "formats/trace/device_trace.h"

#include "base/text.h"
#include "formats/json_fields.h"

namespace stepscope::detail {

std::int64_t DeviceTraceWriter::correlation_of(const EventRecord* call) {
  return call == nullptr ? -1
                         : correlations_.try_emplace(call, correlations_.size() + 1).first->second;
}

void DeviceTraceWriter::write(const DeviceActivity& device, std::int64_t host_pid) {
  for (const DeviceWork& work : device.work) {
    write_work(work);
    if (work.launch.record != nullptr) {
      write_launch_arrow(work, host_pid);
    }
  }
  for (const DeviceWork& range : device.ranges) {
    open_slice(category_of(range.key->kind), range.key->name, range);
    *out_ << "}}";
  }
  for (const DeviceSync& sync : device.syncs) {
    write_sync(sync);
  }
}

void DeviceTraceWriter::open_slice(std::string_view category, std::string_view name,
                                   const DeviceWork& place) {
  *out_ << ",\n{\"ph\":\"X\",\"cat\":\"" << category << R"(","name":)" << json_string(name)
        << R"(,"pid":)" << std::int64_t{place.stream.device} << R"(,"tid":)"
        << std::int64_t{place.stream.stream} << R"(,"ts":)";
  out_->microseconds(place.start_ns + to_trace_time_ns_) << R"(,"dur":)";
  out_->microseconds(place.duration_ns())
      << R"(,"args":{"device":)" << std::int64_t{place.stream.device};
}

void DeviceTraceWriter::write_work(const DeviceWork& work) {
  open_slice(category_of(work.key->kind), work.key->name, work);
  *out_ << R"(,"stream":)" << std::int64_t{work.stream.stream} << R"(,"correlation":)"
        << correlation_of(work.launch.record) << collective_members(*work.key);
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

void DeviceTraceWriter::write_launch_arrow(const DeviceWork& work, std::int64_t host_pid) {
  const auto write_end = [&](std::string_view phase, std::int64_t pid, std::int64_t tid,
                             std::int64_t time_ns) {
    *out_ << ",\n{" << phase << R"(,"cat":"ac2g","name":"ac2g","id":)"
          << correlation_of(work.launch.record) << R"(,"pid":)" << pid << R"(,"tid":)" << tid
          << R"(,"ts":)";
    out_->microseconds(time_ns + to_trace_time_ns_) << "}";
  };
  write_end(R"("ph":"s")", host_pid, work.launch.thread, work.launch.record->start_ns);
  write_end(R"("ph":"f","bp":"e")", work.stream.device, work.stream.stream, work.start_ns);
}

/// As an instant, so that it cannot cross the work on its stream.
void DeviceTraceWriter::write_sync(const DeviceSync& sync) {
  const std::int64_t time_ns = sync.call.record->start_ns;
  open_slice("cuda_sync", kSyncNames.at(static_cast<std::size_t>(sync.kind)),
             {.start_ns = time_ns, .end_ns = time_ns, .stream = sync.stream});
  *out_ << R"(,"stream":)" << std::int64_t{sync.stream.stream} << R"(,"correlation":)"
        << correlation_of(sync.call.record) << R"(,"wait_on_stream":)"
        << std::int64_t{sync.event_stream} << R"(,"wait_on_cuda_event_record_corr_id":)"
        << correlation_of(sync.event_call.record) << "}}";
}

}  // namespace stepscope::detail
