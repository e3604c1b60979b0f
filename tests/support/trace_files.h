#pragma once

#include <nlohmann/json.hpp>

#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <set>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace test {

namespace fs = std::filesystem;
using Json = nlohmann::json;
using Names = std::set<std::string>;

class ScratchFolder {
 public:
  ScratchFolder() {
    std::string pattern = fs::temp_directory_path() / "stepscope-test-XXXXXX";
    if (mkdtemp(pattern.data()) == nullptr) {
      throw std::runtime_error("cannot make " + pattern);
    }
    path_ = pattern;
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  [[nodiscard]] const fs::path& path() const { return path_; }
  fs::path operator/(const fs::path& name) const { return path_ / name; }

 private:
  fs::path path_;
};

inline std::string read_file(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

/// Throws unless the file is strict JSON in valid UTF-8.
inline Json read_json(const fs::path& path) {
  return Json::parse(read_file(path));
}

inline Names names_in(const fs::path& folder) {
  Names names;
  for (const auto& entry : fs::directory_iterator(folder)) {
    names.insert(entry.path().filename());
  }
  return names;
}

inline std::vector<Json> slices_named(const Json& trace, std::string_view name) {
  std::vector<Json> slices;
  for (const Json& event : trace["traceEvents"]) {
    if (event["ph"] == "X" && event["name"].get<std::string>() == name) {
      slices.push_back(event);
    }
  }
  return slices;
}

inline bool slices_nest(const Json& trace) {
  struct Slice {
    std::int64_t track, start, end;
  };
  std::vector<Slice> slices;
  for (const Json& event : trace["traceEvents"]) {
    if (event["ph"] == "X") {
      const std::int64_t start = std::llround(event["ts"].get<double>() * 1000);
      slices.push_back(
          {event["tid"], start, start + std::llround(event["dur"].get<double>() * 1000)});
    }
  }
  for (const Slice& first : slices) {
    for (const Slice& second : slices) {
      if (first.track == second.track && first.start < second.start && second.start < first.end &&
          first.end < second.end) {
        return false;
      }
    }
  }
  return true;
}

}  // namespace test
