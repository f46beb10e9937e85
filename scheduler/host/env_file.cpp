#include "scheduler/host/env_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <optional>

#include "engine/base/text.hpp"
#include "engine/dag/encoding.hpp"
#include "scheduler/runtime/dag_file.hpp"

namespace perdure {
namespace {

// Messages quote nothing from the file, since what looks like a name may be the rest of a secret.
class EnvFileReader {
 public:
  EnvFileReader(std::string_view path, std::string_view text) : path_(path), text_(text) {}

  Error fault_at(std::size_t offset, std::string_view what) const {
    const auto line = 1 + std::ranges::count(text_.substr(0, offset), '\n');
    return {errors::kUsage, fmt::format("{}:{}: {}", path_, line, what)};
  }

  Result<Environment::Variables> variables() {
    Environment::Variables variables;
    for (; at_ < text_.size(); at_ += rest_of_line().size() + 1) {
      if (is_blank_or_comment(rest_of_line())) continue;
      PERDURE_ASSIGN(std::string name, read_name());
      PERDURE_ASSIGN(std::string value, read_value());
      variables.insert_or_assign(std::move(name), std::move(value));
    }
    return variables;
  }

 private:
  static bool is_blank_or_comment(std::string_view text) {
    return trim(text).empty() || trim(text).starts_with('#');
  }

  static bool is_name(std::string_view name) {
    const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
    return !name.empty() && !is_digit(name.front()) && std::ranges::all_of(name, [&](char c) {
      return is_digit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
    });
  }

  // What a backslash and this character stand for between double quotes.
  static std::optional<char> unescaped(char c) {
    constexpr std::string_view kWritten = "nrt\"\\$`";
    constexpr std::string_view kMeant = "\n\r\t\"\\$`";
    const std::size_t found = kWritten.find(c);
    return found == std::string_view::npos ? std::nullopt : std::optional(kMeant[found]);
  }

  std::string_view rest_of_line() const { return text_.substr(at_, text_.find('\n', at_) - at_); }

  Result<std::string> read_name() {
    constexpr std::string_view kExport = "export";
    const std::size_t equals = rest_of_line().find('=');
    if (equals == std::string_view::npos) {
      return fault_at(at_, "expected NAME=VALUE; put a value of several lines in quotes");
    }
    std::string_view name = trim(rest_of_line().substr(0, equals));
    if (name.starts_with(kExport) && name.find_first_of(" \t") == kExport.size()) {
      name = trim(name.substr(kExport.size()));
    }
    if (!is_name(name)) {
      return fault_at(at_, "the name before \"=\" must be letters, digits and \"_\", with no digit first");
    }
    at_ += equals + 1;
    return std::string(name);
  }

  Result<std::string> read_value() {
    const std::string_view line = rest_of_line();
    const std::size_t first = line.find_first_not_of(" \t");
    if (first != std::string_view::npos && (line[first] == '"' || line[first] == '\'')) {
      at_ += first;
      return read_quoted();
    }
    return std::string(trim(line.substr(0, std::min(line.find(" #"), line.find("\t#")))));
  }

  Result<std::string> read_quoted() {
    const std::size_t opening = at_;
    const char quote = text_[opening];
    std::string value;
    for (++at_; at_ < text_.size() && text_[at_] != quote; ++at_) {
      const bool escape = quote == '"' && text_[at_] == '\\' && at_ + 1 < text_.size();
      const std::optional<char> meant = escape ? unescaped(text_[at_ + 1]) : std::nullopt;
      value += meant.value_or(text_[at_]);
      if (meant) ++at_;
    }
    if (at_ == text_.size()) return fault_at(opening, "the quote that opens this value is never closed");
    ++at_;
    if (is_blank_or_comment(rest_of_line())) return value;
    return fault_at(opening,
                    "text follows the quote that closes this value; check that the value is closed, and "
                    "write a quote inside double quotes as \\\"");
  }

  std::string_view path_;
  std::string_view text_;
  std::size_t at_ = 0;
};

}  // namespace

Result<Environment::Variables> read_env_file(const std::string& path) {
  if (std::error_code ignored; std::filesystem::is_fifo(path, ignored)) {
    return Error{errors::kUsage,
                 fmt::format("{} is a pipe, which cannot be read again at a reload; give a file", path)};
  }
  PERDURE_ASSIGN(const std::string bytes, read_input_file(path));
  return parse_env_file(bytes, path);
}

Result<Environment::Variables> parse_env_file(std::string_view bytes, std::string_view path) {
  const DecodedText decoded = decode_file(bytes);
  EnvFileReader reader(path, decoded.text);
  // The fault's own words could quote a byte of a secret.
  if (!decoded.fault.empty()) {
    return reader.fault_at(
        decoded.text.size(),
        "this is not text in UTF-8, or in UTF-16 with a byte-order mark; save the file as UTF-8");
  }
  return reader.variables();
}

}  // namespace perdure
