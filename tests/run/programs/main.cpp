#include <ATen/Parallel.h>

#include <charconv>
#include <iostream>
#include <string_view>

#include "programs.h"

namespace {

constexpr std::string_view kUsage = R"(Usage: ordinary_programs mnist STEPS_PER_EPOCH [WORKERS]
       ordinary_programs gan STEPS
       ordinary_programs self_play STEPS
       ordinary_programs server REQUESTS_PER_THREAD
       ordinary_programs server forever
)";

/// Returns -1 if the text is not a number.
int parse_number(std::string_view text) {
  int number = -1;
  const auto result = std::from_chars(text.begin(), text.end(), number);
  return result.ptr == text.end() ? number : -1;
}

}  // namespace

int main(int count, char** arguments) {  // NOLINT(bugprone-exception-escape)
  const std::string_view name = count > 1 ? arguments[1] : "";
  const std::string_view size_text = count > 2 ? arguments[2] : "";
  const int size = parse_number(size_text);
  const int workers = count > 3 ? parse_number(arguments[3]) : 0;
  at::set_num_threads(1);  // So that times are steady.
  if (name == "mnist" && size > 0 && workers >= 0) {
    mnist::run(size, workers);
  } else if (name == "gan" && size > 0) {
    gan::run(size);
  } else if (name == "self_play" && size > 0) {
    self_play::run(size);
  } else if (name == "server" && size > 0) {
    server::run(size);
  } else if (name == "server" && size_text == "forever") {
    server::run_until_killed();
  } else {
    std::cerr << kUsage;
    return 2;
  }
}
