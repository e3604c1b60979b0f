#include <atomic>
#include <thread>

#include "run_folder/mailbox.h"
#include "support/checks.h"
#include "support/trace_files.h"

namespace test {

using stepscope::detail::Mailbox;
using stepscope::detail::TraceRequest;

TEST_CASE("of two requests sent at once, one stands") {
  const ScratchFolder folder;
  const Mailbox mailbox(folder.path(), "w");
  for (int round = 0; round < 200; ++round) {
    std::atomic<std::int64_t> accepted = 0;
    const auto send = [&](std::int64_t steps) {
      accepted += mailbox.send({.id = "id", .steps = steps}) ? steps : 0;
    };
    std::thread other(send, 1);
    send(2);
    other.join();
    REQUIRE(mailbox.take_request().value_or(TraceRequest{}).steps == accepted);
  }
}

TEST_CASE("a request of a later format is not guessed at") {
  const ScratchFolder folder;
  std::ofstream(folder / ".w.request") << R"({"id": "a", "steps": 3, "format_version": 2})";
  const TraceRequest request = Mailbox(folder.path(), "w").take_request().value_or(TraceRequest{});
  CHECK(request.id == "a");
  CHECK(request.steps == 0);
}

}  // namespace test
