#include "scheduler/cli/terminal.hpp"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <map>

#include "engine/base/text.hpp"

namespace perdure {

Terminal::Terminal(std::FILE* file)
    : file_(file),
      interactive_(::isatty(::fileno(file)) == 1 && environment_value("TERM") != "dumb"),
      coloured_(interactive_ && environment_value("NO_COLOR").empty()) {}

void Terminal::write(std::string_view text) const {
  const bool written =
      std::fwrite(text.data(), 1, text.size(), file_) == text.size() && std::fflush(file_) == 0;
  if (!written && errno != EPIPE) lost_output_ = true;
}

std::size_t Terminal::columns() const {
  winsize size{};
  return ::ioctl(::fileno(file_), TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

std::string Terminal::paint(std::string_view state, std::string_view text) const {
  static const std::map<std::string_view, int> kColours{
      {"success", 32},  {"failed", 31},  {"error", 31},        {"upstream_failed", 33}, {"cancelled", 33},
      {"warning", 33},  {"waiting", 35}, {"up_for_retry", 33}, {"running", 36},         {"skipped", 2},
      {"replayed", 36}, {"reused", 36},  {"superseded", 2},    {"heading", 1}};
  const auto colour = kColours.find(state);
  if (!coloured_ || colour == kColours.end()) return std::string(text);
  return fmt::format("\x1b[{}m{}\x1b[0m", colour->second, text);
}

std::string Terminal::table(const std::vector<std::vector<std::string>>& rows) const {
  std::vector<std::size_t> widths(rows.front().size());
  for (const auto& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const auto& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      const bool is_state = rows.front()[i] == "STATE" || rows.front()[i] == "STATUS";
      const std::string_view style = is_state ? row[i] : std::string_view();
      text += paint(&row == &rows.front() ? "heading" : style, row[i]);
      text.append(widths[i] - row[i].size() + 2, ' ');
    }
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

std::string one_line(std::string_view text, std::size_t bytes) {
  std::string line = abbreviate(trim(text), bytes);
  std::ranges::replace_if(line, [](char c) { return c == '\n' || c == '\r' || c == '\t'; }, ' ');
  return printable(line);
}

std::string indented(std::string_view text, std::size_t spaces) {
  std::string lines(spaces, ' ');
  for (const char c : printable(trim(text))) {
    lines += c;
    if (c == '\n') lines.append(spaces, ' ');
  }
  return lines + '\n';
}

std::string environment_value(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace perdure
