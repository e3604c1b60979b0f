#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace stepscope::detail {

/// Each call returns the compressed bytes that are ready, valid until the next call.
class GzipStream {
 public:
  GzipStream();
  GzipStream(const GzipStream&) = delete;
  GzipStream& operator=(const GzipStream&) = delete;
  ~GzipStream();

  std::string_view compress(std::string_view bytes);
  std::string_view finish();

 private:
  struct State;
  std::string_view run(std::string_view bytes, int flush);

  std::unique_ptr<State> state_;
  std::string output_;
};

}  // namespace stepscope::detail
