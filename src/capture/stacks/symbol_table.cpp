#include "capture/stacks/symbol_table.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>
#include <utility>

namespace stepscope::detail {
namespace {

std::string_view part_of(std::string_view bytes, std::size_t offset, std::size_t size) {
  return bytes.substr(std::min(offset, bytes.size()), size);
}

/// All zero if it lies past the end.
template <class Record>
Record record_at(std::string_view bytes, std::size_t index) {
  Record record{};
  if (index < bytes.size() / sizeof(Record)) {
    std::memcpy(&record, &bytes[index * sizeof(Record)], sizeof(Record));
  }
  return record;
}

std::string_view name_at(std::string_view names, std::size_t offset) {
  const std::string_view rest = part_of(names, offset, names.size());
  return rest.substr(0, rest.find('\0'));
}

std::string_view map_file(const std::string& path) {
  const int file = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) {
    return {};
  }
  struct stat status{};
  const std::size_t size =
      ::fstat(file, &status) == 0 ? static_cast<std::size_t>(status.st_size) : 0;
  const void* bytes = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
  ::close(file);
  return bytes != MAP_FAILED ? std::string_view(static_cast<const char*>(bytes), size) : "";
}

void unmap_file(std::string_view file) {
  if (!file.empty()) {
    ::munmap(const_cast<char*>(file.data()), file.size());
  }
}

}  // namespace

SymbolTable::SymbolTable(const Module& module)
    : module_(&module), path_(module.path), file_(path_.starts_with('/') ? map_file(path_) : "") {
  if (module.is_program && !file_.starts_with(module.head)) {
    unmap_file(std::exchange(file_, map_file(path_ = "/proc/self/exe")));
  }
  if (!file_.empty() && file_.starts_with(module.head)) {
    read_sections();
    ::madvise(const_cast<char*>(file_.data()), file_.size(), MADV_DONTNEED);
  }
}

SymbolTable::~SymbolTable() {
  unmap_file(file_);
}

SymbolTable::Symbol SymbolTable::at(Address address) const {
  const Address offset = address - module_->begin;
  const auto next = std::ranges::upper_bound(entries_, offset, {}, &Entry::start);
  if (next == entries_.begin() || offset - next[-1].start >= next[-1].size) {
    return {};
  }
  // An unloaded library's file may have been emptied, and reading the mapping would then crash.
  constexpr std::size_t kLongestName = 4096;
  const std::string_view mapped = part_of(names_, next[-1].name, kLongestName);
  std::string name(mapped.size(), '\0');
  CheckedMemory::of_caller().copy(reinterpret_cast<Address>(mapped.data()), name.data(),
                                  name.size());
  return {.name = std::string(name_at(name, 0)), .start = module_->begin + next[-1].start};
}

void SymbolTable::read_sections() {
  const auto header = record_at<Elf64_Ehdr>(file_, 0);
  const std::string_view sections =
      part_of(file_, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
  const auto contents = [&](std::size_t index) {
    const auto section = record_at<Elf64_Shdr>(sections, index);
    return part_of(file_, section.sh_offset, section.sh_size);
  };
  std::string_view symbols;
  for (std::size_t index = 0; index < header.e_shnum; ++index) {
    const auto section = record_at<Elf64_Shdr>(sections, index);
    const std::string_view name = name_at(contents(header.e_shstrndx), section.sh_name);
    has_debug_information_ =
        has_debug_information_ || name == ".debug_info" || name == ".gnu_debuglink";
    if (section.sh_type == SHT_SYMTAB || (section.sh_type == SHT_DYNSYM && symbols.empty())) {
      symbols = contents(index);
      names_ = contents(section.sh_link);
    }
  }
  for (std::size_t index = 0; index < symbols.size() / sizeof(Elf64_Sym); ++index) {
    const auto symbol = record_at<Elf64_Sym>(symbols, index);
    const Address start = symbol.st_value + module_->bias - module_->begin;
    if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_size > 0 && start < UINT32_MAX) {
      entries_.push_back({.start = static_cast<std::uint32_t>(start),
                          .size = static_cast<std::uint32_t>(symbol.st_size),
                          .name = symbol.st_name});
    }
  }
  entries_.shrink_to_fit();
  std::ranges::sort(entries_, {}, &Entry::start);
}

}  // namespace stepscope::detail
