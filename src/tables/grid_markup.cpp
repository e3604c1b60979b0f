// A grid as Markdown and as HTML.

#include <string_view>

#include "tables/grid.h"

namespace stepscope::detail {
namespace {

std::string html_text(std::string_view text) {
  std::string escaped;
  for (const char character : text) {
    switch (character) {
      case '\n':
        escaped += "<br>";
        break;
      case '<':
        escaped += "&lt;";
        break;
      case '>':
        escaped += "&gt;";
        break;
      case '&':
        escaped += "&amp;";
        break;
      default:
        escaped += character;
    }
  }
  return escaped;
}

}  // namespace

std::string markdown_text(std::string_view text) {
  // Brackets stay, for the sake of shapes: they make no link once "](" is broken up.
  constexpr std::string_view kMarkup = "\\`*_<>|~&#$(";
  std::string escaped;
  for (const char character : text) {
    const bool harmless_parenthesis = character == '(' && !escaped.ends_with(']');
    if (kMarkup.find(character) != std::string_view::npos && !harmless_parenthesis) {
      escaped += '\\';
    }
    escaped += character == '\n' ? "<br>" : std::string(1, character);
  }
  return escaped;
}

std::string markdown_of(const Grid& grid) {
  std::string text;
  for (const std::string& line : grid.headlines) {
    text += markdown_text(line) + "\n\n";
  }
  if (!grid.header.empty()) {
    text += "### " + markdown_text(grid.header) + "\n\n";
  }
  for (const Column& column : grid.columns) {
    text += "| " + markdown_text(column.cells.front()) + ' ';
  }
  text += "|\n";
  for (const Column& column : grid.columns) {
    text += column.is_text ? "|---" : "|--:";
  }
  text += "|\n";
  for (std::size_t row = 1; row < grid.row_count(); ++row) {
    for (const Column& column : grid.columns) {
      text += "| " + markdown_text(column.cells[row]) + ' ';
    }
    text += "|\n";
  }
  text += '\n';
  for (const std::string& line : grid.footer) {
    text += "- " + markdown_text(line) + '\n';
  }
  return text;
}

std::string html_of(const Grid& grid) {
  const auto row_html = [&](std::size_t row, const std::string& tag) {
    std::string html = "<tr>";
    for (const Column& column : grid.columns) {
      html += '<' + tag +
              (column.is_text ? R"( style="text-align:left">)" : R"( style="text-align:right">)");
      html += html_text(column.cells[row]) + "</" + tag + '>';
    }
    return html + "</tr>\n";
  };

  // The classes keep a notebook from reading a name with dollar signs as mathematics.
  std::string html = "<div class=\"tex2jax_ignore mathjax_ignore\">\n";
  for (const std::string& line : grid.headlines) {
    html += "<p>" + html_text(line) + "</p>\n";
  }
  html += "<table>\n";
  if (!grid.header.empty()) {
    html += "<caption>" + html_text(grid.header) + "</caption>\n";
  }
  html += "<thead>" + row_html(0, "th") + "</thead>\n<tbody>\n";
  for (std::size_t row = 1; row < grid.row_count(); ++row) {
    html += row_html(row, "td");
  }
  html += "</tbody>\n</table>\n<p>";
  for (const std::string& line : grid.footer) {
    html += html_text(line) + "<br>\n";
  }
  return html + "</p>\n</div>\n";
}

}  // namespace stepscope::detail
