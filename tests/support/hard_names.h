#pragma once

#include <string>
#include <vector>

namespace test {

/// All valid UTF-8, so each must come back exactly.
inline std::vector<std::string> hard_names() {
  return {R"(say "hi")", R"(C:\dir\new)", "two\nlines",    "caf\xC3\xA9",
          "</script>",   "=1+1",          "\x1b[31mred",   "a,b|c",
          "x",           R"("rank": 7])", "[link](there)", std::string(200, 'n')};
}

inline constexpr const char* kInvalidName =
    "bad\xC0"
    "byte";
inline constexpr const char* kRepairedName =
    "bad\xEF\xBF\xBD"
    "byte";

}  // namespace test
