#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace stepscope::detail {

struct TraceRequest {
  std::string id{};
  std::int64_t steps = 0;
};

struct TraceReply {
  std::string id{};
  std::vector<std::string> files{};  ///< Names under traces/.
  std::string problem{};             ///< Why there are fewer steps than were asked for, or none.
};

/// The hidden files through which `stepscope capture` talks to one worker.
class Mailbox {
 public:
  static constexpr std::int64_t kMostSteps = 1'000'000;

  Mailbox(const std::filesystem::path& folder, const std::string& worker)
      : stem_((folder / ("." + worker)).string()) {}

  /// Locked for as long as the worker runs.
  [[nodiscard]] std::filesystem::path live_path() const { return stem_ + ".live"; }

  // For the asker. `send` is false if another request waits, and `withdraw` if ours was taken.
  [[nodiscard]] bool send(const TraceRequest& request) const;
  [[nodiscard]] bool withdraw(const std::string& id) const;
  [[nodiscard]] std::optional<TraceReply> take_reply(const std::string& id) const;

  // For the worker. A request that makes no sense has 0 steps.
  [[nodiscard]] std::optional<TraceRequest> take_request() const;
  void reply(const TraceReply& reply) const;

 private:
  [[nodiscard]] std::filesystem::path request_path() const { return stem_ + ".request"; }
  [[nodiscard]] std::filesystem::path reply_path() const { return stem_ + ".reply"; }

  std::string stem_;
};

}  // namespace stepscope::detail
