#include <stepscope/hook.h>

#include <cxxabi.h>

#include <cstdlib>
#include <memory>
#include <string_view>
#include <typeinfo>

namespace stepscope {

std::string Hook::name() const {
  const char* mangled = typeid(*this).name();
  const std::unique_ptr<char, void (*)(void*)> demangled(
      abi::__cxa_demangle(mangled, nullptr, nullptr, nullptr), std::free);
  std::string_view full = demangled ? demangled.get() : mangled;

  // Drop the namespaces, but not those of template arguments.
  const std::size_t scope_end = full.substr(0, full.find('<')).rfind("::");
  if (scope_end != std::string_view::npos) {
    full.remove_prefix(scope_end + 2);
  }
  return std::string(full);
}

}  // namespace stepscope
