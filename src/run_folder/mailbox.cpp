#include "run_folder/mailbox.h"

#include <fstream>

#include "base/json_output.h"
#include "base/output_file.h"
#include "formats/json/json_value.h"

namespace stepscope::detail {
namespace {

namespace fs = std::filesystem;

constexpr int kMailFormatVersion = 1;

/// Nothing if there is no such file, and null if it is not JSON.
std::optional<JsonValue> read_json(const fs::path& path) {
  constexpr std::uintmax_t kLargestBytes = 32U << 20U;
  std::error_code error;
  const std::uintmax_t size = fs::file_size(path, error);
  if (error) {
    return std::nullopt;
  }
  std::string text(std::min(size, kLargestBytes), ' ');
  std::ifstream(path, std::ios::binary).read(text.data(), std::ssize(text));
  return parse_leniently(text);
}

/// Removes the file, and gives what it held, if that has this id.
std::optional<JsonValue> take_own(const fs::path& path, const std::string& id) {
  std::optional<JsonValue> json = read_json(path);
  if (!json || text_in(member_of(*json, "id")) != id) {
    return std::nullopt;
  }
  std::error_code ignored;
  fs::remove(path, ignored);
  return json;
}

void write_json(const fs::path& path, Json json, bool replaces) {
  json["format_version"] = kMailFormatVersion;
  OutputFile file(path, {.replaces = replaces, .keeps_disk_reserve = true});
  file.write(json_text(json) + '\n');
  file.commit();
}

}  // namespace

bool Mailbox::send(const TraceRequest& request) const {
  try {
    write_json(request_path(), {{"id", request.id}, {"steps", request.steps}}, false);
  } catch (const std::system_error& error) {
    if (error.code() != std::errc::file_exists) {
      throw;
    }
    return false;
  }
  return true;
}

bool Mailbox::withdraw(const std::string& id) const {
  return take_own(request_path(), id).has_value();
}

std::optional<TraceReply> Mailbox::take_reply(const std::string& id) const {
  const std::optional<JsonValue> json = take_own(reply_path(), id);
  if (!json) {
    return std::nullopt;
  }
  return TraceReply{.id = id,
                    .files = texts_in(member_of(*json, "files")),
                    .problem = text_in(member_of(*json, "problem"))};
}

std::optional<TraceRequest> Mailbox::take_request() const {
  const std::optional<JsonValue> json = read_json(request_path());
  std::error_code error;
  // One that cannot be removed would be served for ever.
  if (!json || !fs::remove(request_path(), error)) {
    return std::nullopt;
  }
  const std::int64_t steps = integer_in(member_of(*json, "steps"));
  const bool is_known = integer_in(member_of(*json, "format_version")) <= kMailFormatVersion;
  return TraceRequest{.id = text_in(member_of(*json, "id")),
                      .steps = is_known && steps > 0 && steps <= kMostSteps ? steps : 0};
}

void Mailbox::reply(const TraceReply& reply) const {
  write_json(reply_path(), {{"id", reply.id}, {"files", reply.files}, {"problem", reply.problem}},
             true);
}

}  // namespace stepscope::detail
