#pragma once

#include <stepscope/export.h>

#include <chrono>
#include <cstddef>
#include <string>
#include <string_view>

// Makes users' text safe where it is going. Nothing here depends on the locale.

namespace stepscope {

/// Replaces each byte that is not part of a valid sequence with U+FFFD.
STEPSCOPE_API std::string valid_utf8(std::string_view text);

/// Valid UTF-8 on one line, with characters that would steer a terminal spelled out, as in "\x1b".
STEPSCOPE_API std::string printable(std::string_view text);

/// Cuts valid UTF-8 to `width` terminal columns, ending in "..." if anything was cut.
STEPSCOPE_API std::string shortened(std::string_view text, std::size_t width);

/// Quoted where CSV needs it, and with an apostrophe before what a spreadsheet would run.
/// Control characters other than line ends and tabs are spelled out, as by `printable`.
STEPSCOPE_API std::string csv_field(std::string_view text);

/// With `digits` significant digits or, for 0, as many as it takes to read back the same number.
STEPSCOPE_API std::string format_number(double value, int digits = 0);

/// For a sentence: "12.5 ms", "340 us".
STEPSCOPE_API std::string format_duration(std::chrono::duration<double> time);

}  // namespace stepscope
