#include "formats/json/document_scanner.h"

#include <algorithm>
#include <array>

#include "formats/flight/layout.h"
#include "formats/json/json_value.h"
#include "formats/json/refusal.h"
#include "formats/json/tokens.h"
#include "formats/json_fields.h"

namespace stepscope::detail {
namespace {

using Outcome = Repair::Outcome;

[[noreturn]] void refuse_start(std::string_view text) {
  if (text.empty()) {
    throw Refusal("it is empty");
  }
  if (text.starts_with(kFlightMagic)) {
    throw Refusal("it is a flight file, from which stepscope recover makes a trace");
  }
  const bool is_binary = std::ranges::any_of(text.substr(0, 512), [](char byte) {
    return static_cast<unsigned char>(byte) < ' ' && !is_json_space(byte) && byte != '\x1b';
  });
  throw Refusal(is_binary ? "it is binary data, not a JSON trace"
                          : "it is text, but does not start with the { or [ of a JSON trace");
}

/// A crash can leave zeros after the end, and old editors leave Ctrl-Z.
bool is_end(char token) {
  return token == '\0' || token == '\x1a';
}

class DocumentScanner {
 public:
  DocumentScanner(TextWindow& window, const DocumentSinks& sinks)
      : window_(&window), sinks_(&sinks) {}

  Document scan() {
    const char opening = window_->next_token();
    if (opening == '[') {
      document_.is_bare_array = true;
      scan_array(true);
    } else if (opening == '{') {
      window_->consume(1);
      scan_members();
    } else {
      refuse_start(window_->text());
    }
    document_.has_text_after_end = !is_end(window_->next_token());
    return std::move(document_);
  }

 private:
  void scan_members() {
    for (std::size_t count = 0; !document_.is_cut_off; ++count) {
      if (count > kMostTopLevelKeys) {
        throw Refusal("it has more than the limit of " + std::to_string(kMostTopLevelKeys) +
                      " top-level keys");
      }
      const bool closes = window_->next_token() == '}';
      window_->consume(closes ? 1 : 0);
      // With more than another document after it, the brace was in unescaped text.
      if (closes && (is_end(window_->next_token()) || window_->next_token() == '{')) {
        return;
      }
      if (window_->text().empty()) {
        document_.is_cut_off = true;
      } else if (closes || !scan_member()) {
        document_.broken_keys.push_back(key_);
        if (!skip_to_known_key()) {
          document_.is_cut_off = !document_.has_events && !is_summary();
          return;
        }
      }
    }
  }

  [[nodiscard]] bool is_summary() const {
    const auto format = document_.members.find("format");
    return format != document_.members.end() && unquoted(format->second) == kSummaryFormat;
  }

  bool scan_member() {
    if (!window_->text().starts_with('"') || take_value(*window_, json_) != Outcome::whole ||
        window_->next_token() != ':') {
      return false;
    }
    key_ = text_in(parse_leniently(json_));
    window_->consume(1);
    const bool is_array = window_->next_token() == '[';
    Metadata& members = document_.members;
    if (is_array && key_ == "nodes" && members.contains("schema") &&
        !members.contains("schemaVersion") && !document_.has_events) {
      members[key_] = "[]";  // Enough to tell an execution trace, which can be huge.
      document_.is_cut_off = true;
    } else if (is_array &&
               (key_ == "traceEvents" || (key_ == "entries" && is_summary() && sinks_->entry))) {
      scan_array(key_ == "traceEvents");
    } else if (take_value(*window_, json_) == Outcome::whole) {
      members[key_] = json_;
    } else {
      if (key_ == "distributedInfo") {
        salvage_rank();
      }
      return false;
    }
    return true;
  }

  /// From the part that was mended before the damage.
  void salvage_rank() {
    const std::size_t rank = json_.find(R"("rank": )");
    const std::size_t end = json_.find(',', rank);
    if (end != std::string::npos) {
      document_.members[key_] = '{' + json_.substr(rank, end - rank) + '}';
    }
  }

  void scan_array(bool of_events) {
    window_->consume(1);
    const char first = window_->next_token();
    if (document_.is_bare_array && first != '{' && first != '[' && first != '\0') {
      throw Refusal("it is a JSON array, but not of trace events");
    }
    ArrayScanner array(*window_, of_events ? R"("ph")" : R"("kind")");
    array.scan_events(of_events ? sinks_->event : sinks_->entry, sinks_->strict);
    document_.lost_elements += array.lost();
    document_.has_events = document_.has_events || of_events;
    document_.is_cut_off = !array.closed();
  }

  /// After unescaped text, only a key that we know can be told from more of that text.
  bool skip_to_known_key() {
    constexpr auto kKeys = std::to_array<std::string_view>(
        {R"("traceEvents")", R"("baseTimeNanoseconds")", R"("distributedInfo")",
         R"("deviceProperties")", R"("host_name")", R"("displayTimeUnit")", R"("traceName")"});
    constexpr std::size_t kLongestKey = 32;
    const std::uint64_t limit = window_->position() + kLargestValue;
    do {
      const std::string_view text = window_->text();
      for (std::size_t quote = text.find('"'); quote != std::string_view::npos;
           quote = text.find('"', quote + 1)) {
        if (std::ranges::any_of(kKeys,
                                [&](auto key) { return text.substr(quote).starts_with(key); })) {
          window_->consume(quote);
          return true;
        }
      }
      window_->consume(text.size() - std::min(text.size(), kLongestKey));
    } while (window_->position() < limit && window_->extend());
    window_->consume(window_->text().size());
    return false;
  }

  TextWindow* window_;
  const DocumentSinks* sinks_;
  Document document_;
  std::string key_;
  std::string json_;
};

}  // namespace

Document scan_document(TextWindow& window, const DocumentSinks& sinks) {
  return DocumentScanner(window, sinks).scan();
}

}  // namespace stepscope::detail
