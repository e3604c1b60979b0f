#pragma once

#include <stepscope/profile.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "run_folder/profile_assembly.h"

namespace test {

/// Loads files that exist only as text.
inline stepscope::Profile load_texts(const std::vector<std::string>& texts,
                                     const stepscope::detail::ReadOptions& options = {}) {
  using namespace stepscope::detail;
  InputFiles input;
  const auto keys = std::make_shared<KeyPool>();
  for (const std::string& text : texts) {
    for (RecordedFile& file : read_recorded_file(open_memory(text), "file", keys, options)) {
      input.files.push_back(std::move(file));
    }
  }
  return assemble_profile(std::move(input), {});
}

/// From start to end, in microseconds.
struct Span {
  std::int64_t start = 0;
  std::int64_t end = 0;
};

/// A trace in torch's dialect, written an event at a time. `arguments` are JSON members.
class MadeUpTrace {
 public:
  explicit MadeUpTrace(int rank = 0) : rank_(rank) {}

  void slice(std::string_view category, const std::string& name, Span span, int pid, int tid,
             const std::string& arguments = "") {
    events_ += events_.empty() ? "" : ",\n";
    events_ += R"({"ph":"X","cat":")" + std::string(category) + R"(","name":")" + name +
               R"(","pid":)" + std::to_string(pid) + R"(,"tid":)" + std::to_string(tid) +
               R"(,"ts":)" + std::to_string(span.start) + R"(,"dur":)" +
               std::to_string(span.end - span.start) + R"(,"args":{)" + arguments + "}}";
  }

  void op(const std::string& name, Span span, int thread = 1, const std::string& arguments = "") {
    slice("cpu_op", name, span, kPid, thread, arguments);
  }
  void range(const std::string& name, Span span, int thread = 1,
             const std::string& arguments = "") {
    slice("user_annotation", name, span, kPid, thread, arguments);
  }
  void step(std::int64_t number, Span span) {
    range("ProfilerStep#" + std::to_string(number), span);
  }

  /// Returns its correlation.
  int call(const std::string& name, Span span) {
    slice("cuda_runtime", name, span, kPid, 1,
          R"("correlation":)" + std::to_string(++correlation_));
    return correlation_;
  }
  int launch(Span span) { return call("cudaLaunchKernel", span); }

  void work(std::string_view category, const std::string& name, Span span, int correlation,
            int stream = 7, const std::string& arguments = "") {
    slice(category, name, span, 0, stream,
          R"("stream":)" + std::to_string(stream) + R"(,"correlation":)" +
              std::to_string(correlation) + (arguments.empty() ? "" : "," + arguments));
  }
  void kernel(const std::string& name, Span span, int correlation, int stream = 7,
              const std::string& arguments = "") {
    work("kernel", name, span, correlation, stream, arguments);
  }

  [[nodiscard]] std::string text() const {
    return R"({"distributedInfo": {"rank": )" + std::to_string(rank_) + R"(}, "traceEvents": [)" +
           events_ + "]}";
  }
  [[nodiscard]] stepscope::Profile profile() const { return load_texts({text()}); }

 private:
  static constexpr int kPid = 100;

  int rank_;
  int correlation_ = 0;
  std::string events_;
};

}  // namespace test
