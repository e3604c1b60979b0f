#include "base/compressor.h"

#include <zstd.h>

#include <new>
#include <stdexcept>
#include <string>

#include "base/gzip_stream.h"

namespace stepscope::detail {
namespace {

class ZstdStream final : public Compressor {
 public:
  ZstdStream() {
    if (!context_) {
      throw std::bad_alloc();
    }
    // Without a checksum, which gzip always has, a reader could not tell most damage.
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_checksumFlag, 1);
  }

  std::string_view compress(std::string_view bytes) override { return run(bytes, ZSTD_e_continue); }
  std::string_view finish() override { return run({}, ZSTD_e_end); }

 private:
  std::string_view run(std::string_view bytes, ZSTD_EndDirective directive) {
    ZSTD_inBuffer input{.src = bytes.data(), .size = bytes.size(), .pos = 0};
    output_.clear();
    for (bool more = true; more;) {
      const std::size_t used = output_.size();
      output_.resize(used + ZSTD_CStreamOutSize());
      ZSTD_outBuffer room{.dst = output_.data(), .size = output_.size(), .pos = used};
      const std::size_t unflushed = ZSTD_compressStream2(context_.get(), &room, &input, directive);
      if (ZSTD_isError(unflushed) != 0) {
        throw std::runtime_error(std::string("stepscope: cannot compress with zstd: ") +
                                 ZSTD_getErrorName(unflushed));
      }
      output_.resize(room.pos);
      more = directive == ZSTD_e_end ? unflushed > 0 : input.pos < input.size;
    }
    return output_;
  }

  std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context_{ZSTD_createCCtx(), ZSTD_freeCCtx};
  std::string output_;
};

}  // namespace

std::unique_ptr<Compressor> make_compressor(Compression compression) {
  if (compression == Compression::gzip) {
    return std::make_unique<GzipStream>();
  }
  return compression == Compression::zstd ? std::make_unique<ZstdStream>() : nullptr;
}

Compression compression_named_by(const std::filesystem::path& path) {
  if (path.extension() == ".gz") {
    return Compression::gzip;
  }
  return path.extension() == ".zst" ? Compression::zstd : Compression::none;
}

}  // namespace stepscope::detail
