#include "base/paths.h"

#include <unistd.h>

#include <algorithm>
#include <array>

namespace stepscope::detail {

std::string numbered_name(const std::string& wanted, int attempt) {
  return attempt == 1 ? wanted : wanted + "-" + std::to_string(attempt);
}

std::vector<std::filesystem::path> files_in(const std::filesystem::path& folder) {
  std::error_code unreadable;
  std::vector<std::filesystem::path> files(std::filesystem::directory_iterator(folder, unreadable),
                                           {});
  std::ranges::sort(files);
  return files;
}

std::string host_name() {
  std::array<char, 256> name{};
  return ::gethostname(name.data(), name.size() - 1) == 0 ? name.data() : "host";
}

}  // namespace stepscope::detail
