#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

namespace stepscope::detail {

/// The tree of a flame graph: paths of names, each stored once. Path 0 is empty.
class StackPaths {
 public:
  using Path = std::size_t;

  Path extend(Path outer, const std::string& name);
  void add_time(Path path, std::int64_t self_ns) { nodes_[path].self_ns += self_ns; }

  /// Outermost first.
  [[nodiscard]] std::vector<const std::string*> names_in(Path path) const;
  /// As flamegraph.pl reads it.
  [[nodiscard]] std::string text() const;

 private:
  struct Node {
    Path outer = 0;
    const std::string* name = nullptr;
    std::size_t depth = 0;
    std::int64_t self_ns = 0;
  };

  std::vector<Node> nodes_{1};
  std::map<std::pair<Path, std::string>, Path> inner_;
};

}  // namespace stepscope::detail
