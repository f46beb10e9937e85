#include "engine/base/masked_text.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace perdure {
namespace {

constexpr std::string_view kMarkerStart = "***[masked:";
constexpr std::size_t kMarkedNameBytes = 64;

bool is_marked_name_byte(char c) {
  return (c >= 'A' && c <= 'Z') || (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || c == '_';
}

struct FoundMarker {
  std::size_t begin = 0;
  std::size_t end = 0;
  MaskMarker marker;
};

std::optional<FoundMarker> find_mask_marker(std::string_view text, std::size_t from) {
  for (; (from = text.find(kMarkerStart, from)) != std::string_view::npos; ++from) {
    std::size_t at = from + kMarkerStart.size();
    const auto take_word = [&] {
      const std::size_t begin = at;
      while (at < text.size() && at - begin < kMarkedNameBytes && is_marked_name_byte(text[at])) ++at;
      return text.substr(begin, at - begin);
    };
    MaskMarker marker{take_word()};
    if (text.substr(at).starts_with('#')) {
      ++at;
      marker.seal = take_word();
    }
    if (!marker.variable.empty() && text.substr(at).starts_with(']'))
      return FoundMarker{from, at + 1, marker};
  }
  return std::nullopt;
}

}  // namespace

std::string text_of_marker(MaskMarker marker) {
  std::string name(marker.variable.substr(0, kMarkedNameBytes));
  std::ranges::replace_if(name, [](char c) { return !is_marked_name_byte(c); }, '_');
  return fmt::format("{}{}{}{}]", kMarkerStart, name, marker.seal.empty() ? "" : "#", marker.seal);
}

std::optional<std::string> masked_variable_in(std::string_view text) {
  const std::optional<FoundMarker> found = find_mask_marker(text, 0);
  return found ? std::optional(std::string(found->marker.variable)) : std::nullopt;
}

std::optional<std::string> masked_variable_within(const Json& value) {
  if (const auto* text = value.if_string()) return masked_variable_in(*text);
  if (const JsonArray* list = value.if_array()) {
    for (const Json& item : *list) {
      if (auto variable = masked_variable_within(item)) return variable;
    }
  } else if (const JsonObject* map = value.if_object()) {
    for (const auto& member : *map) {
      if (auto variable = masked_variable_in(member.key())) return variable;
      if (auto variable = masked_variable_within(member.value())) return variable;
    }
  }
  return std::nullopt;
}

std::string replace_markers(std::string_view text,
                            const std::function<std::string(MaskMarker)>& replacement) {
  std::string replaced;
  std::size_t done = 0;
  while (const std::optional<FoundMarker> found = find_mask_marker(text, done)) {
    replaced.append(text.substr(done, found->begin - done)).append(replacement(found->marker));
    done = found->end;
  }
  return replaced.append(text.substr(done));
}

std::string with_bare_markers(std::string_view text) {
  return replace_markers(text, [](MaskMarker) { return std::string("***"); });
}

Error masked_secret_error(std::string_view what, std::string_view variable) {
  return {errors::kMaskedSecret,
          fmt::format("{0} held the value of {1}, which is masked, so the true text is not known here. Give "
                      "a secret to its receiver as {{{{ secrets.{1} }}}}. If it is no secret, read it as "
                      "{{{{ env.{1} }}}} and clear the task that produced the text",
                      what, variable)};
}

}  // namespace perdure
