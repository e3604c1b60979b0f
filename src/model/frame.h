#pragma once

#include <stepscope/export.h>
#include <stepscope/location.h>

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace stepscope::detail {

/// Whose code a frame runs.
enum class Origin : std::uint8_t {
  user,
  library,  ///< An installed package or library, or Python's standard library.
  system,   ///< The C and C++ runtimes, and templates from libraries' headers.
  torch,    ///< With the libraries that it computes with.
  profiler,
  op,  ///< The entry to an operator, whose name stands in the place of the function.
};

inline constexpr auto kOriginNames =
    std::to_array<std::string_view>({"user", "library", "system", "torch", "profiler", "operator"});

struct Frame {
  Location location{};
  Origin origin = Origin::system;

  auto operator<=>(const Frame&) const = default;
};

/// As torch writes frames: "file(line): function", or the function alone.
STEPSCOPE_API std::string frame_text(const Location& location);
/// "train.py:12, in main". It is safe for a terminal.
STEPSCOPE_API std::string spoken_place(const Location& location);

/// For a Python frame that torch's profiler wrote.
STEPSCOPE_API Frame parse_frame(std::string_view text);
/// For such frames, each of which ends with a newline.
STEPSCOPE_API std::vector<Frame> parse_frames(std::string_view lines);

/// Wherever its cache is, Inductor names a file "c" and 51 characters of a hash.
STEPSCOPE_API bool is_inductors_file(std::string_view file);

/// `file` may be relative to an entry of `sys.path`, as torch's profiler gives it.
STEPSCOPE_API Origin origin_of_python_file(std::string_view file);

/// Whether `inner` takes over as a stack's line from `outer`, which is null if there is none yet.
/// The line is the innermost of the user's frames or, if there is none, of a library's.
bool takes_line_from(const Frame& inner, const Frame* outer);

/// Where an operator was called.
struct CallSite {
  std::vector<std::string> stack{};  ///< Innermost first.
  std::optional<Location> location{};

  /// `frames` has the outermost first.
  STEPSCOPE_API static CallSite of(std::span<const Frame> frames);
};

/// Naming native frames is slow, so it is left to whichever thread first wants the names.
class STEPSCOPE_API LazyCallSite {
 public:
  virtual ~LazyCallSite() = default;
  [[nodiscard]] virtual const CallSite& get() const = 0;
};

/// One that has its names already, as from a file.
class StoredCallSite final : public LazyCallSite {
 public:
  explicit StoredCallSite(CallSite site) : site_(std::move(site)) {}
  [[nodiscard]] const CallSite& get() const override { return site_; }

 private:
  CallSite site_;
};

}  // namespace stepscope::detail
