#include <stepscope/hooks/tensorboard_hook.h>

#include <stepscope/text.h>
#include <unistd.h>

#include <array>
#include <bit>
#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

namespace stepscope {
namespace {

// Protocol buffers' tags, (field << 3) | wire type, for the few fields that a scalar needs.
constexpr char kEventWallTime = 0x09;
constexpr char kEventStep = 0x10;
constexpr char kEventFileVersion = 0x1A;
constexpr char kEventSummary = 0x2A;
constexpr char kSummaryValue = 0x0A;
constexpr char kValueTag = 0x0A;
constexpr char kValueNumber = 0x15;

std::string little_endian(auto number) {
  static_assert(std::endian::native == std::endian::little);
  const auto bytes = std::bit_cast<std::array<char, sizeof number>>(number);
  return {bytes.begin(), bytes.end()};
}

std::string varint(std::uint64_t number) {
  std::string bytes;
  for (; number >= 0x80; number >>= 7U) {
    bytes += static_cast<char>(number | 0x80U);
  }
  return bytes + static_cast<char>(number);
}

std::string sized_field(char tag, const std::string& content) {
  return tag + varint(content.size()) + content;
}

/// CRC-32C, masked as TFRecord files have it.
std::string checksum(std::string_view bytes) {
  static constexpr auto kTable = [] {
    std::array<std::uint32_t, 256> table{};
    for (std::uint32_t byte = 0; byte < table.size(); ++byte) {
      table[byte] = byte;
      for (int bit = 0; bit < 8; ++bit) {
        table[byte] = (table[byte] >> 1U) ^ ((table[byte] & 1U) * 0x82F63B78U);
      }
    }
    return table;
  }();
  std::uint32_t crc = ~0U;
  for (const char byte : bytes) {
    crc = (crc >> 8U) ^ kTable[(crc ^ static_cast<unsigned char>(byte)) & 0xFFU];
  }
  return little_endian(std::rotr(~crc, 15) + 0xA282EAD8U);
}

double seconds_since_1970() {
  return Duration(std::chrono::system_clock::now().time_since_epoch()).count();
}

std::string event_record(const std::string& fields) {
  const std::string event = kEventWallTime + little_endian(seconds_since_1970()) + fields;
  const std::string size = little_endian(std::uint64_t{event.size()});
  return size + checksum(size) + event + checksum(event);
}

}  // namespace

TensorBoardHook::TensorBoardHook(TensorBoardOptions options)
    : log_dir_(std::move(options.log_dir)), file_("TensorBoardHook", std::move(options.console)) {}

void TensorBoardHook::on_run_begin(Context& context) {
  MetricLogHook::on_run_begin(context);
  // TensorBoard reads a folder's files in the order of their names, so the time comes first.
  const auto microseconds = static_cast<std::int64_t>(seconds_since_1970() * 1e6);
  file_.open(log_dir_ / ("events.out.tfevents." + std::to_string(microseconds / 1'000'000) + '.' +
                         std::to_string(1'000'000 + microseconds % 1'000'000).substr(1) + '.' +
                         std::to_string(::getpid()) + ".stepscope"));
  file_.set_header(event_record(sized_field(kEventFileVersion, "brain.Event:2")));
}

void TensorBoardHook::on_run_end(Context& context) {
  MetricLogHook::on_run_end(context);
  file_.close();
}

void TensorBoardHook::write(const MetricRecord& record) {
  std::string values;
  for (const auto& [metric, value] : record.metrics) {
    const std::string tag = (record.is_validation ? "validation/" : "") + valid_utf8(metric);
    values += sized_field(kSummaryValue, sized_field(kValueTag, tag) + kValueNumber +
                                             little_endian(static_cast<float>(value)));
  }
  file_.append(event_record(kEventStep + varint(static_cast<std::uint64_t>(record.step)) +
                            sized_field(kEventSummary, values)));
}

}  // namespace stepscope
