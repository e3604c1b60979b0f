#include "formats/trace/trace_writer.h"

#include <algorithm>
#include <ranges>
#include <stdexcept>
#include <utility>

#include "base/text.h"
#include "formats/json_fields.h"
#include "formats/samples_json.h"
#include "formats/trace/block_members.h"
#include "formats/trace/metadata.h"
#include "formats/trace/value_members.h"
#include "tables/lines.h"

namespace stepscope::detail {
namespace {

// Ranks that start in the same week agree on the base without talking to each other, and times stay
// small enough for viewers that read them as doubles.
std::int64_t base_time_ns(const RunInfo& run) {
  constexpr std::int64_t kWeekNs = std::int64_t{7} * 24 * 3600 * 1'000'000'000;
  const std::int64_t start_ns = run.start_ns + run.unix_offset_ns;
  return start_ns < 0 ? start_ns : start_ns / kWeekNs * kWeekNs;
}

std::string slice_name(const Key& key) {
  const std::string name = key.span_name();
  return passes_for_a_step(name) ? std::string(kImpostorPrefix) + name : name;
}

/// The index of the event whose `External id` this one has. A runtime call repeats that of the
/// range round it, by which other tools credit its device work. `owners` is filled at the first
/// such call.
std::int64_t owner_of(const Track& track, std::size_t index, std::vector<std::int64_t>& owners) {
  const auto own = static_cast<std::int64_t>(index);
  if (track.events[index]->key->kind != RangeKind::runtime) {
    return own;
  }
  if (owners.empty()) {
    owners = enclosing_ranges(track);
  }
  return owners[index] < 0 ? own : owners[index];
}

}  // namespace

ChromeTraceWriter::ChromeTraceWriter(RunInfo run)
    : run_(std::move(run)),
      base_unix_ns_(base_time_ns(run_)),
      to_trace_time_ns_(run_.unix_offset_ns - base_unix_ns_) {}

void ChromeTraceWriter::write(OutputFile& file, const Segments& segments,
                              const TraceHeading& heading, const DeviceActivity& device) {
  const TraceLayout layout = lay_out(segments);
  TextBuffer out(file, buffer_);
  DeviceTraceWriter device_writer(out, run_, to_trace_time_ns_);
  write_heading(out, heading);
  write_track_names(out, layout.tracks);
  for (const Track& track : layout.tracks) {
    write_events(out, track, device_writer);
  }
  device_writer.write(device);
  for (const auto& segment : segments) {
    for (const AllocationRecord& allocation : segment->allocations) {
      write_allocation(out, allocation);
    }
    for (const AllocationRecord& note : segment->block_notes) {
      write_allocation(out, note);
    }
  }
  for (const Flow& flow : layout.flows) {
    write_flow(out, flow);
  }
  out << "\n]}\n";
  out.flush();
}

ChromeTraceWriter::KeyText& ChromeTraceWriter::text_of(const Key& key) {
  // A long run of ever-new shapes has ids without end, so the texts share a fixed number of places.
  constexpr std::size_t kMostTexts = std::size_t{1} << 15U;
  const std::size_t place = key.id % kMostTexts;
  if (place >= key_texts_.size()) {
    key_texts_.resize(place + 1);
  }
  KeyText& text = key_texts_[place];
  if (text.key == &key && text.id == key.id) [[likely]] {
    return text;
  }
  text.key = &key;
  text.id = key.id;
  text.closing.clear();
  text.call_site.clear();
  text.opening = ",\n{\"ph\":\"X\",\"cat\":\"";
  text.opening += category_of(key.kind);
  text.opening += R"(","name":)";
  text.opening +=
      key.kind == RangeKind::step ? '"' + std::string(kStepPrefix) : json_string(slice_name(key));
  if (!key.inputs.empty()) {
    text.closing += R"(,"Input Dims":)" + input_dims_json(key).dump() + R"(,"Input type":)" +
                    input_types_json(key).dump();
  }
  if (key.kind == RangeKind::frame) {
    if (names_module_frame(key.name)) {
      text.closing += R"(,"Python module id":)" + std::to_string(key.id);
    }
  } else if (!makes_row(key.kind)) {
    text.closing += R"(,"Span":)" + json_string(key.inferred ? kInferredSpan : kind_name(key.kind));
  } else if (key.in_validation) {
    text.closing += R"(,"Validation":true)";
  }
  text.closing += value_members(key) + attribution_members(key) + collective_members(key) + "}}";
  return text;
}

void ChromeTraceWriter::write_heading(TextBuffer& out, const TraceHeading& heading) const {
  Json ours{{"format_version", kTraceFormatVersion},
            {"engine", run_.engine},
            {"step_rows", run_.has_step_rows}};
  ours.update(losses_json(heading.losses, heading.warnings));
  ours.update(attribution_json(run_, heading.layers));
  if (heading.names_run) {
    ours.update(identity_json(run_));
  }
  if (heading.is_thinned) {
    ours["thinned"] = true;
  }
  const Json devices = array_of(run_.devices, [](const DeviceInfo& device) {
    return Json{{"id", device.id},
                {"name", device.name},
                {"totalGlobalMem", device.total_bytes},
                {"computeMajor", device.compute_major}};
  });
  out << "{\n\"schemaVersion\": 1,\n"
      << metadata_members(heading.metadata.get(), run_.rank, run_.world_size)
      << "\"deviceProperties\": " << json_text(devices) << ",\n\"displayTimeUnit\": \"ms\",\n"
      << "\"baseTimeNanoseconds\": " << base_unix_ns_ << ",\n"
      << (run_.has_shapes ? "\"record_shapes\": 1,\n" : "")
      << (run_.has_stacks ? "\"with_stack\": 1,\n" : "")
      << (run_.has_memory ? "\"profile_memory\": 1,\n" : "")
      << "\"host_name\": " << json_string(run_.host) << ",\n"
      << "\"stepscope\": " << ours.dump();
  if (!heading.samples.empty()) {
    out << ",\n\"" << kSamplesKey << "\": " << samples_json(heading.samples, WithSource::no);
  }
  out << ",\n\"traceEvents\": [\n";
}

void ChromeTraceWriter::write_track_names(TextBuffer& out, const std::vector<Track>& tracks) const {
  const char* separator = "";
  const auto write = [&](const char* name, std::int64_t track, const std::string& arguments) {
    out << std::exchange(separator, ",\n") << R"({"ph":"M","name":")" << name << R"(","pid":)"
        << run_.pid << R"(,"tid":)" << track << R"(,"ts":)";
    out.microseconds(run_.start_ns + to_trace_time_ns_) << R"(,"args":{)" << arguments << "}}";
  };
  write("process_name", run_.pid, R"("name":)" + json_string(run_.host));
  write("process_labels", run_.pid, R"("labels":"CPU")");
  int position = 0;
  for (const Track& track : tracks) {
    write("thread_name", track.id, R"("name":)" + json_string(track.name));
    write("thread_sort_index", track.id, R"("sort_index":)" + std::to_string(position++));
  }
}

void ChromeTraceWriter::write_events(TextBuffer& out, const Track& track,
                                     DeviceTraceWriter& device) {
  const std::string place = R"(,"pid":)" + std::to_string(run_.pid) + R"(,"tid":)" +
                            std::to_string(track.id) + R"(,"ts":)";
  const std::int64_t first_id = last_external_id_ + 1;
  const std::vector<std::int64_t> callers =
      run_.has_stacks ? enclosing_frames(track) : std::vector<std::int64_t>();
  const std::vector<bool> gives_site =
      run_.has_stacks ? gives_call_site(track) : std::vector<bool>();
  std::vector<std::int64_t> owners;
  for (const EventRecord* event : track.events) {
    KeyText& text = text_of(*event->key);
    const auto index = static_cast<std::size_t>(++last_external_id_ - first_id);
    const std::int64_t external_id = first_id + owner_of(track, index, owners);
    const bool is_step = event->key->kind == RangeKind::step;
    out << text.opening;
    if (is_step) {
      out << event->sequence << "\"";
    }
    out << place;
    out.microseconds(event->start_ns + to_trace_time_ns_) << R"(,"dur":)";
    out.microseconds(event->end_ns - event->start_ns)
        << R"(,"args":{"External id":)" << external_id;
    if (event->sequence >= 0 && !is_step) {
      out << R"(,"Sequence number":)" << event->sequence << R"(,"Fwd thread id":)"
          << static_cast<std::int64_t>(event->forward_thread);
    }
    if (event->key->kind == RangeKind::frame) {
      const std::int64_t caller = callers[index];
      out << R"(,"Python id":)" << last_external_id_ << R"(,"Python parent id":)";
      caller < 0 ? out << "null" : out << first_id + caller;
    } else if (event->key->kind == RangeKind::runtime) {
      out << R"(,"correlation":)" << device.add_call(*event, track.id, external_id);
    }
    if (event->async) {
      out << R"(,"Async":true)" << (event->has_children ? R"(,"Has children":true)" : "");
    }
    if (run_.has_stacks && gives_site[index]) {
      if (text.call_site.empty()) {
        text.call_site = R"(,"Stack":)" + json_text(event->key->stack()) + R"(,"Location":)" +
                         json_text(location_json(event->key->location()));
      }
      out << text.call_site;
    }
    out << text.closing;
  }
}

void ChromeTraceWriter::write_allocation(TextBuffer& out,
                                         const AllocationRecord& allocation) const {
  out << ",\n"
         R"({"ph":"i","s":"t","cat":"cpu_instant_event","name":")"
      << (allocation.is_note() ? kBlockNoteEvent : kMemoryName) << R"(","pid":)" << run_.pid
      << R"(,"tid":)" << track_of_thread(allocation.thread) << R"(,"ts":)";
  out.microseconds(allocation.time_ns + to_trace_time_ns_)
      << R"(,"args":{"Device Type":)" << (allocation.device < 0 ? "0" : "1") << R"(,"Device Id":)"
      << allocation.device << R"(,"Addr":)" << allocation.address << R"(,"Bytes":)"
      << allocation.bytes << R"(,"Total Allocated":)" << allocation.total_allocated
      << R"(,"Total Reserved":)" << allocation.total_reserved << block_members(allocation) << "}}";
  if (allocation.is_note()) {
    return;
  }
  // Viewers draw a counter as a curve.
  out << ",\n"
         R"({"ph":"C","name":"memory on )";
  allocation.device < 0 ? out << "the host" : out << "device " << allocation.device;
  out << R"(","pid":)" << run_.pid << R"(,"tid":)" << track_of_thread(allocation.thread)
      << R"(,"ts":)";
  out.microseconds(allocation.time_ns + to_trace_time_ns_)
      << R"(,"args":{"bytes":)" << allocation.total_allocated << "}}";
}

void ChromeTraceWriter::write_flow(TextBuffer& out, const Flow& flow) {
  ++last_flow_id_;
  const auto write_end = [&](std::string_view phase, const FlowEnd& end) {
    out << ",\n{" << phase << R"(,"cat":"fwdbwd","name":"fwdbwd","id":)" << last_flow_id_
        << R"(,"pid":)" << run_.pid << R"(,"tid":)" << end.track << R"(,"ts":)";
    out.microseconds(end.start_ns + to_trace_time_ns_) << "}";
  };
  write_end(R"("ph":"s")", flow.forward);
  write_end(R"("ph":"f","bp":"e")", flow.backward);
}

}  // namespace stepscope::detail
