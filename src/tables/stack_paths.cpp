#include "tables/stack_paths.h"

#include <algorithm>

#include "base/text.h"

namespace stepscope::detail {

StackPaths::Path StackPaths::extend(Path outer, const std::string& name) {
  constexpr std::size_t kDeepest = 1000;  // A line repeats its whole path.
  if (nodes_[outer].depth == kDeepest) {
    return outer;
  }
  const auto [place, is_new] = inner_.try_emplace({outer, name}, nodes_.size());
  if (is_new) {
    nodes_.push_back(
        {.outer = outer, .name = &place->first.second, .depth = nodes_[outer].depth + 1});
  }
  return place->second;
}

std::vector<const std::string*> StackPaths::names_in(Path path) const {
  std::vector<const std::string*> names;
  for (; path != 0; path = nodes_[path].outer) {
    names.push_back(nodes_[path].name);
  }
  std::ranges::reverse(names);
  return names;
}

std::string StackPaths::text() const {
  std::map<std::string, std::int64_t> lines;
  for (Path path = 1; path < nodes_.size(); ++path) {
    if (nodes_[path].self_ns <= 0) {
      continue;
    }
    std::string line;
    for (const std::string* each : names_in(path)) {
      // Semicolons part the names, and a space the figure.
      std::string name = printable(*each);
      std::ranges::replace_if(name, [](char byte) { return byte == ' ' || byte == ';'; }, '_');
      line += name + ';';
    }
    line.pop_back();
    lines[line] += nodes_[path].self_ns;
  }
  std::string text;
  for (const auto& [line, nanoseconds] : lines) {
    if (const std::int64_t microseconds = (nanoseconds + 500) / 1000; microseconds > 0) {
      text += line + ' ' + std::to_string(microseconds) + '\n';
    }
  }
  return text;
}

}  // namespace stepscope::detail
