#include "engine/dag/ids.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "engine/base/limits.hpp"
#include "engine/dag/params.hpp"

namespace perdure {
namespace {

bool starts_with_ascii_digit(std::string_view text) {
  return !text.empty() && text[0] >= '0' && text[0] <= '9';
}

bool is_alphanumeric_or(std::string_view text, std::string_view others) {
  return std::ranges::all_of(text, [&](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
           others.find(c) != std::string_view::npos;
  });
}

std::string check_name_shape(std::string_view name, std::string_view punctuation, std::size_t longest) {
  if (name.empty()) return "it is empty";
  if (name.size() > longest) return fmt::format("it is longer than {} bytes", longest);
  if (!is_alphanumeric_or(name, punctuation)) {
    return fmt::format("it may hold only ASCII letters, digits and the characters {}", punctuation);
  }
  if (name[0] == '-' || name[0] == '.') return fmt::format("it cannot start with \"{}\"", name[0]);
  return {};
}

}  // namespace

std::string check_id(std::string_view id) { return check_name_shape(id, "_-.:+@", Limits::kNameBytes); }

std::string check_task_id(std::string_view id) { return check_name_shape(id, "_-.", Limits::kNameBytes); }

std::string check_tool_name(std::string_view name) {
  if (starts_with_ascii_digit(name)) return "it cannot start with a digit";
  return check_name_shape(name, "_-", Limits::kToolNameBytes);
}

std::string acceptable_tool_name(std::string_view name) {
  constexpr std::string_view kLeading = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_";
  constexpr std::string_view kLater = "0123456789-";
  std::string acceptable = name.empty() || kLater.find(name.front()) != std::string_view::npos ? "_" : "";
  for (const char c : name.substr(0, Limits::kToolNameBytes - acceptable.size())) {
    const bool is_allowed =
        kLeading.find(c) != std::string_view::npos || kLater.find(c) != std::string_view::npos;
    acceptable += is_allowed ? c : '_';
  }
  return acceptable;
}

bool is_variable_name(std::string_view name) {
  return !name.empty() && !starts_with_ascii_digit(name) && is_alphanumeric_or(name, "_");
}

bool is_header_name(std::string_view name) {
  return !name.empty() && is_alphanumeric_or(name, "!#$%&'*+-.^_`|~");
}

}  // namespace perdure
