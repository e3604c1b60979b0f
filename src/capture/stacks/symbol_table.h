#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "capture/stacks/loaded_code.h"

namespace stepscope::detail {

/// The functions in a module's file. cpptrace would copy all their names, 100 MB for LibTorch, so
/// this keeps only where they are.
class SymbolTable {
 public:
  struct Symbol {
    std::string name{};  ///< Mangled. Empty if no function is known to be there.
    Address start = 0;
  };

  /// It is empty if the file is gone, or is no longer the one that was loaded.
  explicit SymbolTable(const Module& module);
  SymbolTable(const SymbolTable&) = delete;
  SymbolTable& operator=(const SymbolTable&) = delete;
  ~SymbolTable();

  [[nodiscard]] Symbol at(Address address) const;
  /// In the file itself, or in a separate one that it names.
  [[nodiscard]] bool has_debug_information() const { return has_debug_information_; }
  /// For the program, this still opens its file after that has been replaced.
  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  struct Entry {
    std::uint32_t start;  ///< From the start of the module's code.
    std::uint32_t size;
    std::uint32_t name;
  };

  void read_sections();

  const Module* module_;
  std::string path_;
  std::string_view file_;  ///< Mapped.
  std::string_view names_;
  std::vector<Entry> entries_;
  bool has_debug_information_ = false;
};

}  // namespace stepscope::detail
