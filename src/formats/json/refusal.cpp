#include "formats/json/refusal.h"

#include <stepscope/text.h>

#include <string>
#include <system_error>

namespace stepscope::detail {

void rethrow_for_file(const std::filesystem::path& path) {
  const std::string opening = "stepscope: cannot read " + printable(path.string());
  try {
    throw;
  } catch (const Refusal& refusal) {
    throw std::invalid_argument(opening + ": " + printable(refusal.what()));
  } catch (const std::filesystem::filesystem_error& error) {
    throw std::system_error(error.code(),
                            "stepscope: cannot read " + printable(error.path1().string()));
  } catch (const std::system_error& error) {
    throw std::system_error(error.code(), opening);
  }
}

}  // namespace stepscope::detail
