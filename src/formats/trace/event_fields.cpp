#include "formats/trace/event_fields.h"

#include <array>
#include <initializer_list>

namespace stepscope::detail {
namespace {

/// Finds the field for a key in about one comparison.
template <class Fields>
class FieldIndex {
 public:
  struct Entry {
    std::string_view key{};
    std::string_view Fields::* field = nullptr;
  };

  constexpr FieldIndex(std::initializer_list<Entry> entries) {
    for (const Entry& entry : entries) {
      slots_[slot_of(entry.key)] = entry;
    }
  }

  [[nodiscard]] Fields pick(const std::vector<Member>& members) const {
    Fields fields;
    for (const Member& member : members) {
      if (!member.key.empty()) {
        if (const auto field = slots_[slot_of(member.key)].field) {
          fields.*field = member.value;
        }
      }
    }
    return fields;
  }

 private:
  static constexpr std::size_t kSlots = 256;

  /// The key's own slot, or the empty one where it would go.
  [[nodiscard]] constexpr std::size_t slot_of(std::string_view key) const {
    std::size_t slot = ((key.size() * 29) + (static_cast<std::size_t>(key.front()) * 7) +
                        static_cast<std::size_t>(key.back())) %
                       kSlots;
    while (!slots_[slot].key.empty() && slots_[slot].key != key) {
      slot = (slot + 1) % kSlots;
    }
    return slot;
  }

  std::array<Entry, kSlots> slots_{};
};

constexpr FieldIndex<EventFields> kFields{
    {"ph", &EventFields::phase},    {"cat", &EventFields::category}, {"name", &EventFields::name},
    {"pid", &EventFields::pid},     {"tid", &EventFields::tid},      {"ts", &EventFields::start},
    {"dur", &EventFields::duration}};

using Args = EventArguments;
constexpr FieldIndex<Args> kArguments{
    {"External id", &Args::external_id},
    {"Sequence number", &Args::sequence},
    {"Fwd thread id", &Args::forward_thread},
    {"Input Dims", &Args::dims},
    {"Input dims", &Args::dims},
    {"Input type", &Args::types},
    {"Call stack", &Args::call_stack},
    {"Stack", &Args::stack},
    {"Location", &Args::location},
    {"Concrete Inputs", &Args::values},
    {"Keyword Inputs", &Args::keywords},
    {"Layer", &Args::layer},
    {"Ranges", &Args::ranges},
    {"FLOPs", &Args::flops},
    {"Bytes moved", &Args::bytes_moved},
    {"Off host", &Args::off_host},
    {"Span", &Args::span},
    {"Validation", &Args::validation},
    {"Async", &Args::async},
    {"Has children", &Args::has_children},
    {"name", &Args::name},
    {"correlation", &Args::correlation},
    {"device", &Args::device},
    {"Device Id", &Args::device},
    {"stream", &Args::stream},
    {"On stream", &Args::stream},
    {"bytes", &Args::bytes},
    {"Bytes", &Args::bytes},
    {"size", &Args::size},
    {"est. achieved occupancy %", &Args::occupancy},
    {"theoretical occupancy %", &Args::occupancy},
    {"blocks per SM", &Args::blocks_per_sm},
    {"wait_on_stream", &Args::awaited_stream},
    {"wait_on_cuda_event_record_corr_id", &Args::awaited_correlation},
    {"Collective name", &Args::collective},
    {"Process Group Name", &Args::group},
    {"Process Group ID", &Args::group},
    {"Process Group Ranks", &Args::group_ranks},
    {"dtype", &Args::dtype},
    {"In msg nelems", &Args::input_elements},
    {"Out msg nelems", &Args::output_elements},
    {"Note", &Args::note},
    {"Older", &Args::is_older},
    {"Addr", &Args::address},
    {"Device Type", &Args::device_type},
    {"Total Allocated", &Args::total_allocated},
    {"Total Reserved", &Args::total_reserved}};

}  // namespace

EventFields fields_of(const RawEvent& event) {
  return kFields.pick(event.members);
}

EventArguments arguments_of(const RawEvent& event) {
  return kArguments.pick(event.arguments);
}

}  // namespace stepscope::detail
