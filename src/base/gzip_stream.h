#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/compressor.h"

namespace stepscope::detail {

class GzipStream final : public Compressor {
 public:
  GzipStream();
  GzipStream(const GzipStream&) = delete;
  GzipStream& operator=(const GzipStream&) = delete;
  ~GzipStream() override;

  std::string_view compress(std::string_view bytes) override;
  std::string_view finish() override;

 private:
  struct State;
  std::string_view run(std::string_view bytes, int flush);

  std::unique_ptr<State> state_;
  std::string output_;
};

}  // namespace stepscope::detail
