#include "report/page.h"

#include <algorithm>
#include <cstdint>

#include "base/gzip_stream.h"
#include "base/json_output.h"
#include "report/assets.h"

namespace stepscope::detail {
namespace {

std::string base64(std::string_view bytes) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  text.reserve(((bytes.size() / 3) + 1) * 4);
  for (std::size_t start = 0; start < bytes.size(); start += 3) {
    const std::string_view group = bytes.substr(start, 3);
    std::uint32_t bits = 0;
    for (std::size_t index = 0; index < group.size(); ++index) {
      bits |= std::uint32_t{static_cast<unsigned char>(group[index])} << (16 - (8 * index));
    }
    for (std::size_t digit = 0; digit < 4; ++digit) {
      text += digit <= group.size() ? kDigits[(bits >> (18 - (6 * digit))) & 63U] : '=';
    }
  }
  return text;
}

std::string packed(std::string_view text) {
  GzipStream gzip;
  std::string bytes(gzip.compress(text));
  return base64(bytes += gzip.finish());
}

std::string_view asset_named(std::string_view name) {
  return std::ranges::find(page_assets(), name, &Asset::name)->text;
}

/// Lets the scripts import each other as the modules that they are, with no bundler.
std::string import_map() {
  Json imports;
  for (const Asset& asset : page_assets()) {
    if (asset.name.ends_with(".js")) {
      imports["page/" + std::string(asset.name)] =
          "data:text/javascript;base64," + base64(asset.text);
    }
  }
  return json_text({{"imports", imports}});
}

void fill(std::string& page, std::string_view marker, const std::string& markup) {
  page.replace(page.find(marker), marker.size(), markup);
}

}  // namespace

std::string build_page(const std::map<std::string, std::string>& payloads) {
  std::string page(asset_named("page.html"));
  fill(page, "<!-- style -->", "<style>\n" + std::string(asset_named("page.css")) + "</style>");
  fill(page, "<!-- modules -->", R"(<script type="importmap">)" + import_map() + "</script>");
  std::string blocks;
  for (const auto& [name, json] : payloads) {
    blocks += R"(<script type="application/gzip" id="payload-)" + name + "\">" + packed(json) +
              "</script>\n";
  }
  fill(page, "<!-- payloads -->", blocks);
  return page;
}

}  // namespace stepscope::detail
