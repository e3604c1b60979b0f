#include "base/gzip_stream.h"

#include <cstdint>
#include <new>

#include "base/zlib_api.h"

namespace stepscope::detail {

struct GzipStream::State {
  ZlibStream stream{};
};

GzipStream::GzipStream() : state_(std::make_unique<State>()) {
  // The writer has to keep up with training, and traces shrink well even at a low level.
  constexpr int kLevel = 2;
  constexpr int kDefaultMemoryLevel = 8;
  if (ZLIB_CALL(deflateInit2)(&state_->stream, kLevel, Z_DEFLATED, kLargestWindowWithGzipHeader,
                              kDefaultMemoryLevel, Z_DEFAULT_STRATEGY) != Z_OK) {
    throw std::bad_alloc();
  }
}

GzipStream::~GzipStream() {
  ZLIB_CALL(deflateEnd)(&state_->stream);
}

std::string_view GzipStream::compress(std::string_view bytes) {
  return run(bytes, Z_NO_FLUSH);
}

std::string_view GzipStream::finish() {
  return run({}, Z_FINISH);
}

std::string_view GzipStream::run(std::string_view bytes, int flush) {
  constexpr std::uint32_t kRoom = 32 * 1024;
  ZlibStream& stream = state_->stream;
  stream.next_in = reinterpret_cast<const unsigned char*>(bytes.data());
  stream.avail_in = static_cast<std::uint32_t>(bytes.size());
  output_.clear();
  for (bool full = true; full; full = stream.avail_out == 0) {
    const std::size_t used = output_.size();
    output_.resize(used + kRoom);
    stream.next_out = reinterpret_cast<unsigned char*>(&output_[used]);
    stream.avail_out = kRoom;
    ZLIB_CALL(deflate)(&stream, flush);
    output_.resize(output_.size() - stream.avail_out);
  }
  return output_;
}

}  // namespace stepscope::detail
