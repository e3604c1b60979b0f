#include "formats/json/decoding.h"

#include <iconv.h>
#include <zstd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <memory>
#include <new>
#include <utility>
#include <vector>

#include "base/zlib_api.h"
#include "formats/json/refusal.h"

namespace stepscope::detail {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kGzipMagic = "\x1f\x8b";
constexpr std::string_view kZstdMagic = "\x28\xb5\x2f\xfd";

/// A frame may also be a skippable one, with which parallel compressors start their files.
bool starts_zstd_frame(std::string_view start) {
  return start.starts_with(kZstdMagic) ||
         (start.size() >= kZstdMagic.size() && start[0] >= 0x50 && start[0] <= 0x5f &&
          start.substr(1).starts_with("\x2a\x4d\x18"));
}

/// `file` is the outermost source.
void check_expansion(const ByteSource& unpacked, const ByteSource& file) {
  if (unpacked.bytes_read() >
      std::max(kExpansionIgnoredUpTo, kLargestExpansion * file.bytes_read())) {
    throw Refusal("it expands more than the limit of " + std::to_string(kLargestExpansion) +
                  " times, which no real trace does");
  }
}

/// Makes its bytes from those of another source.
class Decoder : public ByteSource {
 public:
  explicit Decoder(ByteSourcePtr input) : input_(std::move(input)) {}

  [[nodiscard]] std::string damage() const final {
    return input_->damage().empty() ? damage_ : input_->damage();
  }

 protected:
  /// Adds to `pending`; false if the input has no more.
  bool fetch() {
    const std::size_t kept = pending.size();
    std::memmove(storage_.data(), pending.data(), kept);
    pending = {storage_.data(), kept + input_->read(std::span(storage_).subspan(kept))};
    return pending.size() > kept;
  }
  /// What is pending, after fetching until it is `size` bytes or the input has no more.
  std::string_view look_ahead(std::size_t size) {
    while (pending.size() < size && fetch()) {
    }
    return {pending.data(), pending.size()};
  }
  void note_damage(std::string damage) { damage_ = std::move(damage); }

 private:
  ByteSourcePtr input_;
  std::vector<char> storage_ = std::vector<char>(std::size_t{64} * 1024);
  std::string damage_;

 protected:
  std::span<char> pending{storage_.data(), 0};
};

class GzipDecoder final : public Decoder {
 public:
  /// `file` is the outermost source, against which expansion is measured.
  GzipDecoder(ByteSourcePtr input, const ByteSource& file)
      : Decoder(std::move(input)), file_(&file) {
    if (ZLIB_CALL(inflateInit2)(&stream_, kLargestWindowWithGzipHeader) != Z_OK) {
      throw std::bad_alloc();
    }
  }
  ~GzipDecoder() override { ZLIB_CALL(inflateEnd)(&stream_); }

 private:
  std::size_t produce(std::span<char> room) override {
    check_expansion(*this, *file_);
    stream_.next_out = reinterpret_cast<unsigned char*>(room.data());
    stream_.avail_out = static_cast<std::uint32_t>(std::min<std::size_t>(room.size(), kMiB));
    const std::size_t offered = stream_.avail_out;
    while (!ended_ && stream_.avail_out == offered) {
      inflate_some();
    }
    return offered - stream_.avail_out;
  }

  void inflate_some() {
    const bool has_input = !pending.empty() || fetch();
    stream_.next_in = reinterpret_cast<const unsigned char*>(pending.data());
    stream_.avail_in = static_cast<std::uint32_t>(pending.size());
    const int status = ZLIB_CALL(inflate)(&stream_, Z_NO_FLUSH);
    pending = pending.last(stream_.avail_in);
    if (status == Z_STREAM_END) {
      // Files joined with cat, and parallel compressors, have several members.
      ended_ = !look_ahead(kGzipMagic.size()).starts_with(kGzipMagic);
      ZLIB_CALL(inflateReset)(&stream_);
    } else if (status != Z_OK) {
      ended_ = true;
      note_damage(has_input && stream_.msg != nullptr
                      ? std::string("its gzip data is corrupt (") + stream_.msg + ")"
                      : "its gzip data is cut off");
    }
  }

  const ByteSource* file_;
  ZlibStream stream_{};
  bool ended_ = false;
};

class ZstdDecoder final : public Decoder {
 public:
  ZstdDecoder(ByteSourcePtr input, const ByteSource& file)
      : Decoder(std::move(input)), file_(&file) {
    if (!context_) {
      throw std::bad_alloc();
    }
  }

 private:
  std::size_t produce(std::span<char> room) override {
    check_expansion(*this, *file_);
    ZSTD_outBuffer output{.dst = room.data(), .size = room.size(), .pos = 0};
    while (!ended_ && output.pos == 0 && output.size > 0) {
      decompress_some(output);
    }
    return output.pos;
  }

  void decompress_some(ZSTD_outBuffer& output) {
    // A call that fails does not report what it decoded before the damage. So a block is decoded
    // and drained before the next one's header is given, which zstd asks for with the block.
    constexpr std::size_t kBlockHeaderBytes = 3;
    const std::size_t piece = wanted_ - (wanted_ > kBlockHeaderBytes ? kBlockHeaderBytes : 0);
    const bool has_input = !pending.empty() || fetch();
    ZSTD_inBuffer input{.src = pending.data(),
                        .size = is_draining_ ? 0 : std::min(pending.size(), piece),
                        .pos = 0};
    wanted_ = ZSTD_decompressStream(context_.get(), &output, &input);
    pending = pending.subspan(input.pos);
    is_draining_ = output.pos == output.size;
    if (ZSTD_isError(wanted_) != 0) {
      ended_ = true;
      note_damage(std::string("its zstd data is corrupt (") + ZSTD_getErrorName(wanted_) + ")");
    } else if (wanted_ == 0) {
      // Files joined with cat, and parallel compressors, have several frames.
      ended_ = !starts_zstd_frame(look_ahead(kZstdMagic.size()));
      wanted_ = kZstdMagic.size();
    } else if (!has_input && output.pos == 0) {
      ended_ = true;
      note_damage("its zstd data is cut off");
    }
  }

  const ByteSource* file_;
  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
  std::size_t wanted_ = kZstdMagic.size();
  bool is_draining_ = false;
  bool ended_ = false;
};

class Utf16Decoder final : public Decoder {
 public:
  Utf16Decoder(ByteSourcePtr input, const char* encoding)
      : Decoder(std::move(input)), converter_(::iconv_open("UTF-8", encoding)) {
    if (reinterpret_cast<std::intptr_t>(converter_) == -1) {
      throw Refusal("it is UTF-16, which this system cannot convert; save it as UTF-8");
    }
  }
  ~Utf16Decoder() override { ::iconv_close(converter_); }

 private:
  std::size_t produce(std::span<char> room) override {
    char* out = room.data();
    std::size_t out_left = room.size();
    for (bool more = true; more && out == room.data();) {
      char* in = pending.data();
      std::size_t in_left = pending.size();
      const bool failed = ::iconv(converter_, &in, &in_left, &out, &out_left) == SIZE_MAX;
      const int error = failed ? errno : 0;
      // Half of a surrogate pair is skipped.
      pending = pending.last(in_left - (error == EILSEQ ? 2 : 0));
      more = error == EILSEQ || (error != E2BIG && fetch());
    }
    return room.size() - out_left;
  }

  iconv_t converter_;
};

void refuse_other_formats(std::string_view start) {
  struct Format {
    std::size_t offset;
    std::string_view magic;
    const char* cause;
  };
  constexpr auto kFormats = std::to_array<Format>({
      {0, "PK\x03\x04", "it is a zip archive; unpack it first"},
      {0, "\xfd\x37zXZ", "it is compressed with xz; unpack it first, or use gzip"},
      {0, "BZh", "it is compressed with bzip2; unpack it first, or use gzip"},
      {257, "ustar\0"sv, "it is a tar archive; unpack it first"},
      {257, "ustar  \0"sv, "it is a tar archive; unpack it first"},
      {0, "version https://git-lfs", "it is a Git LFS pointer; fetch the file with git lfs pull"},
      {0, "\xff\xfe\0\0"sv, "it is UTF-32; save it as UTF-8"},
  });
  for (const Format& format : kFormats) {
    if (start.substr(std::min(format.offset, start.size())).starts_with(format.magic)) {
      throw Refusal(format.cause);
    }
  }
}

const char* utf16_encoding_of(std::string_view start) {
  if (start.starts_with("\xff\xfe")) {
    return "UTF-16LE";
  }
  return start.starts_with("\xfe\xff") ? "UTF-16BE" : nullptr;
}

}  // namespace

ByteSourcePtr decode_to_utf8(ByteSourcePtr source) {
  constexpr std::size_t kSniffed = 512;
  const ByteSource& file = *source;
  // A download or an upload often compresses a file once more.
  for (int layer = 0; layer < 2; ++layer) {
    if (source->peek(kSniffed).starts_with(kGzipMagic)) {
      source = std::make_unique<GzipDecoder>(std::move(source), file);
    } else if (starts_zstd_frame(source->peek(kSniffed))) {
      source = std::make_unique<ZstdDecoder>(std::move(source), file);
    }
  }
  refuse_other_formats(source->peek(kSniffed));
  if (const char* encoding = utf16_encoding_of(source->peek(kSniffed))) {
    source = std::make_unique<Utf16Decoder>(std::move(source), encoding);
  }
  std::array<char, 3> mark{};
  while (source->peek(kSniffed).starts_with("\xef\xbb\xbf")) {
    source->read(mark);
  }
  return source;
}

}  // namespace stepscope::detail
