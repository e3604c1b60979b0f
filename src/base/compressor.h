#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string_view>

namespace stepscope::detail {

enum class Compression : std::uint8_t { none, gzip, zstd };

/// Each call returns the compressed bytes that are ready, valid until the next call.
class Compressor {
 public:
  Compressor() = default;
  Compressor(const Compressor&) = delete;
  Compressor& operator=(const Compressor&) = delete;
  virtual ~Compressor() = default;

  virtual std::string_view compress(std::string_view bytes) = 0;
  virtual std::string_view finish() = 0;
};

/// Null for `Compression::none`.
std::unique_ptr<Compressor> make_compressor(Compression compression);

/// What a name that ends in ".gz" or ".zst" stands for.
Compression compression_named_by(const std::filesystem::path& path);

}  // namespace stepscope::detail
