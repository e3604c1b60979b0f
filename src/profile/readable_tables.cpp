// Tables for people: aligned text, Markdown and HTML.

#include <algorithm>
#include <string_view>

#include "profile/table.h"
#include "profile/table_cells.h"
#include "profile/text.h"

namespace stepscope::detail {
namespace {

std::vector<std::string_view> lines_of(std::string_view cell) {
  std::vector<std::string_view> lines;
  for (std::size_t end = cell.find('\n'); end != std::string_view::npos; end = cell.find('\n')) {
    lines.push_back(cell.substr(0, end));
    cell.remove_prefix(end + 1);
  }
  lines.push_back(cell);
  return lines;
}

std::size_t width_of(const Column& column) {
  std::size_t width = 0;
  for (const std::string& cell : column.cells) {
    for (const std::string_view line : lines_of(cell)) {
      width = std::max(width, display_width(line));
    }
  }
  return width;
}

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

std::string render_text(const Table& table, const TableOptions& options) {
  const TableCells cells = make_cells(
      table, options, {.row_limit = 100, .name_width = 55, .shapes_width = 80, .source_width = 75});

  std::string rule;
  std::vector<std::string> rows(cells.row_count());
  for (const Column& column : cells.columns) {
    const std::size_t width = width_of(column);
    const std::string gap = rule.empty() ? "" : "  ";
    for (std::size_t row = 0; row < rows.size(); ++row) {
      // Only the last column has cells of several lines.
      std::string lead = gap;
      for (const std::string_view line : lines_of(column.cells[row])) {
        const std::string padding(width - display_width(line), ' ');
        const bool pads_after = column.is_text && &column != &cells.columns.back();
        rows[row] += lead;
        rows[row].append(column.is_text ? "" : padding).append(line);
        rows[row] += pads_after ? padding : "";
        lead = '\n' + std::string(rule.size(), ' ') + gap;
      }
    }
    rule += gap + std::string(width, '-');
  }

  std::string text;
  if (!cells.header.empty()) {
    text += std::string(rule.size(), '=') + '\n' + cells.header + '\n';
  }
  rows.insert(rows.begin() + 1, rule);
  rows.insert(rows.begin(), rule);
  rows.push_back(rule);
  for (const std::string& row : rows) {
    text.append(row, 0, row.find_last_not_of(' ') + 1) += '\n';
  }
  for (const std::string& line : cells.footer) {
    text += line + '\n';
  }
  return text;
}

std::string render_markdown(const Table& table, const TableOptions& options) {
  const TableCells cells = make_cells(table, options);

  std::string text;
  if (!cells.header.empty()) {
    text += "### " + markdown_text(cells.header) + "\n\n";
  }
  for (const Column& column : cells.columns) {
    text += "| " + column.cells.front() + ' ';
  }
  text += "|\n";
  for (const Column& column : cells.columns) {
    text += column.is_text ? "|---" : "|--:";
  }
  text += "|\n";
  for (std::size_t row = 1; row < cells.row_count(); ++row) {
    for (const Column& column : cells.columns) {
      text += "| " + markdown_text(column.cells[row]) + ' ';
    }
    text += "|\n";
  }
  text += '\n';
  for (const std::string& line : cells.footer) {
    text += "- " + markdown_text(line) + '\n';
  }
  return text;
}

std::string render_html(const Table& table, const TableOptions& options) {
  const TableCells cells = make_cells(table, options);
  const auto row_html = [&](std::size_t row, const std::string& tag) {
    std::string html = "<tr>";
    for (const Column& column : cells.columns) {
      html += '<' + tag +
              (column.is_text ? R"( style="text-align:left">)" : R"( style="text-align:right">)");
      html += html_text(column.cells[row]) + "</" + tag + '>';
    }
    return html + "</tr>\n";
  };

  // The classes keep a notebook from reading a name with dollar signs as mathematics.
  std::string html = "<div class=\"tex2jax_ignore mathjax_ignore\">\n<table>\n";
  if (!cells.header.empty()) {
    html += "<caption>" + html_text(cells.header) + "</caption>\n";
  }
  html += "<thead>" + row_html(0, "th") + "</thead>\n<tbody>\n";
  for (std::size_t row = 1; row < cells.row_count(); ++row) {
    html += row_html(row, "td");
  }
  html += "</tbody>\n</table>\n<p>";
  for (const std::string& line : cells.footer) {
    html += html_text(line) + "<br>\n";
  }
  return html + "</p>\n</div>\n";
}

}  // namespace stepscope::detail
