#include "capture/stacks/loaded_code.h"

#include <ankerl/unordered_dense.h>
#include <link.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <vector>

namespace stepscope::detail {

constinit std::atomic<std::uint32_t> code_generation{0};

namespace {

struct LoadedCode {
  std::set<Module> ever_loaded;
  std::vector<const Module*> loaded;  ///< In order of address.
  std::set<const void*> headers;      ///< The loader's, of those.
  std::uint64_t loads = 0;
  std::uint64_t unloads = 0;
  ankerl::unordered_dense::map<Address, CodePoint> points;
};

LoadedCode& loaded_code() {
  static auto* const code = new LoadedCode;  // Never destroyed, since it is used during exit.
  return *code;
}

/// No library can be unmapped while `visit` runs. It returns true to go on, and must not throw.
template <class Visit>
void for_each_loaded_object(Visit visit) {
  ::dl_iterate_phdr([](dl_phdr_info* info, std::size_t /*size*/,
                       void* own) { return (*static_cast<Visit*>(own))(*info) ? 0 : 1; },
                    &visit);
}

Module describe_module(const dl_phdr_info& info) {
  constexpr std::size_t kHeadBytes = 1024;
  Module module{.path = info.dlpi_name, .bias = info.dlpi_addr, .begin = UINTPTR_MAX};
  std::error_code ignored;
  if (module.path.empty()) {
    module.is_program = true;
    module.path = std::filesystem::read_symlink("/proc/self/exe", ignored);
  } else if (module.path.find('/') != std::string::npos) {
    module.path = std::filesystem::absolute(module.path, ignored).lexically_normal();
  }
  for (const ElfW(Phdr) & segment : std::span(info.dlpi_phdr, info.dlpi_phnum)) {
    const Address start = info.dlpi_addr + segment.p_vaddr;
    if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0) {
      module.begin = std::min(module.begin, start);
      module.end = std::max(module.end, start + segment.p_memsz);
    }
    if (segment.p_type == PT_LOAD && segment.p_offset == 0 && (segment.p_flags & PF_W) == 0) {
      module.head.assign(static_cast<const char*>(pointer_to(start)),
                         std::min<std::size_t>(segment.p_filesz, kHeadBytes));
    }
    module.unwind_table = segment.p_type == PT_GNU_EH_FRAME ? start : module.unwind_table;
  }
  return module;
}

/// The address that a 32-bit displacement, which ends at `end`, refers to.
Address displaced(CheckedMemory& memory, Address end) {
  std::int32_t bytes = 0;
  memory.copy(end - sizeof(bytes), &bytes, sizeof(bytes));
  return end + static_cast<Address>(std::int64_t{bytes});
}

/// Follows a stub of the procedure linkage table: perhaps endbr64 and bnd, then an indirect jump.
Address past_stub(CheckedMemory& memory, Address target) {
  const auto byte = [&](Address at) { return memory.read<std::uint8_t>(at); };
  Address jump = target + (byte(target) == 0xF3 ? 4 : 0);
  jump += byte(jump) == 0xF2 ? 1U : 0U;
  return byte(jump) == 0xFF && byte(jump + 1) == 0x25 ? memory.read(displaced(memory, jump + 6))
                                                      : target;
}

/// Whether an x86-64 call ends just before `next`, and what it calls.
void find_call(CodePoint& point, Address next) {
  CheckedMemory memory = CheckedMemory::of_caller();
  const auto byte = [&](Address back) { return memory.read<std::uint8_t>(next - back); };
  if (const Address target = displaced(memory, next);
      byte(5) == 0xE8 && target >= point.module->begin && target < point.module->end) {
    point.callee = past_stub(memory, target);
  } else if (byte(6) == 0xFF && byte(5) == 0x15) {
    point.callee = memory.read(target);
  }
  point.ends_call = point.callee != 0;
  for (const Address length : {2U, 3U, 4U, 6U, 7U}) {
    point.ends_call =
        point.ends_call || (byte(length) == 0xFF && (byte(length - 1) & 0x38U) == 0x10);
  }
}

/// What an x86-64 prologue has taken for locals with `sub rsp`, on the way to `address`.
std::uint32_t find_local_bytes(Address function, Address address) {
  constexpr Address kLongestPrologue = 64;
  constexpr std::uint32_t kPageBytes = 4096;
  CheckedMemory memory = CheckedMemory::of_caller();
  const auto byte = [&](Address at) { return memory.read<std::uint8_t>(at); };
  std::uint32_t total = 0;
  for (Address at = function; at < std::min(function + kLongestPrologue, address); ++at) {
    const bool subtracts = (byte(at + 1) == 0x81 || byte(at + 1) == 0x83) && byte(at + 2) == 0xEC;
    // GCC takes 128 bytes by adding -128, which fits in one byte.
    const bool adds = byte(at + 1) == 0x83 && byte(at + 2) == 0xC4 && byte(at + 3) == 0x80;
    if (byte(at) == 0x48 && (subtracts || adds)) {
      std::uint32_t bytes = 0;
      memory.copy(at + 3, &bytes, byte(at + 1) == 0x81 ? 4 : 1);
      total += bytes;
      // Stack-clash protection takes a large frame one page at a time.
      if (bytes != kPageBytes) {
        break;
      }
    }
  }
  return total;
}

}  // namespace

void refresh_loaded_code() {
  LoadedCode& code = loaded_code();
  bool is_first = true;
  for_each_loaded_object([&](const dl_phdr_info& info) {
    if (std::exchange(is_first, false)) {
      if (info.dlpi_adds == code.loads && info.dlpi_subs == code.unloads) {
        return false;
      }
      code.loads = info.dlpi_adds;
      if (std::exchange(code.unloads, info.dlpi_subs) != info.dlpi_subs) {
        code.points.clear();
        code.loaded.clear();
        code.headers.clear();
        ++code_generation;
      }
    }
    if (!code.headers.insert(info.dlpi_phdr).second) {
      return true;
    }
    if (Module module = describe_module(info); module.begin < module.end) {
      const Module* known = &*code.ever_loaded.insert(std::move(module)).first;
      code.loaded.insert(std::ranges::upper_bound(code.loaded, known->begin, {}, &Module::begin),
                         known);
    }
    return true;
  });
}

CodePoint code_at(Address address) {
  LoadedCode& code = loaded_code();
  if (const auto known = code.points.find(address); known != code.points.end()) {
    return known->second;
  }
  const auto module = std::ranges::upper_bound(code.loaded, address, {}, &Module::end);
  if (module == code.loaded.end() || address < (*module)->begin) {
    return {};
  }
  CodePoint point{.module = *module};
  for_each_loaded_object([&](const dl_phdr_info& info) {
    if (info.dlpi_subs == code.unloads && point.module->unwind_table != 0) {
      point.unwind = find_unwind_entry(point.module->unwind_table, address);
    }
    return false;
  });
  find_call(point, address + 1);
  if (point.unwind.rule.needs_bp()) {
    point.local_bytes = find_local_bytes(point.unwind.function, address);
  }
  constexpr std::size_t kMostPoints = 30'000;
  if (code.points.size() == kMostPoints) {
    code.points.clear();
  }
  return code.points[address] = point;
}

}  // namespace stepscope::detail
