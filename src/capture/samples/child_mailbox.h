#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>

#include "capture/samples/moment.h"

namespace stepscope::detail {

/// Shared memory through which child processes send their samples to the profiler's process, and
/// learn its step. Nobody waits for anybody, so a child may be killed at any time.
class ChildMailbox {
 public:
  static constexpr std::size_t kLetterBytes = std::size_t{128} << 10U;

  /// Forked children inherit it. With a `file`, spawned ones can `open` it too.
  static std::shared_ptr<ChildMailbox> create(const std::filesystem::path& file);
  /// Null if there is none.
  static std::shared_ptr<ChildMailbox> open(const std::filesystem::path& file);

  struct Shared;
  explicit ChildMailbox(Shared* shared) : shared_(shared) {}
  ChildMailbox(const ChildMailbox&) = delete;
  ChildMailbox& operator=(const ChildMailbox&) = delete;
  ~ChildMailbox();

  // The parent's side.
  void publish(Moment moment);
  void receive(const std::function<void(std::string_view)>& read);
  void close();
  /// The last letters that found no room.
  [[nodiscard]] std::int64_t lost_letters() const;

  // A child's side.
  /// None once the parent has stopped.
  [[nodiscard]] std::optional<Moment> moment() const;
  /// False if there is no room just now. Half of the room is kept for children's last letters.
  bool send(std::string_view letter, bool is_last);

 private:
  Shared* shared_;
};

}  // namespace stepscope::detail
