#include "operators/secrets/mask.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "engine/base/text.hpp"
#include "operators/secrets/spelling.hpp"

namespace perdure {
namespace {

// The size of the text less a last character that lacks some of its bytes.
std::size_t size_in_whole_characters(std::string_view text) {
  for (std::size_t back = 1; back <= std::min<std::size_t>(3, text.size()); ++back) {
    const int length = std::countl_one(static_cast<unsigned char>(text[text.size() - back]));
    if (length != 1) return std::cmp_greater(length, back) ? text.size() - back : text.size();
  }
  return text.size();
}

}  // namespace

SecretMask::SecretMask(const SecretNames& names, const Environment::Variables& variables) {
  for (const std::string& name : names.secrets) add(variable_of(variables, name), kShortestSecret);
  for (const std::string& name : split(variable_of(variables, kMaskedNamesVariable), ',')) {
    add_api_key(variable_of(variables, name));
  }
  for (const std::string& name : names.api_keys) add_api_key(variable_of(variables, name));
}

void SecretMask::add(std::string_view value, std::size_t shortest) {
  if (value.size() < shortest) return;
  for (std::string& spelling : secret_spellings(value)) {
    if (std::ranges::find(spellings_, spelling) == spellings_.end())
      spellings_.push_back(std::move(spelling));
  }
  // A value that was read from a file often ends in a newline, which shells and servers drop.
  if (trim(value) != value) add(trim(value), shortest);
}

bool SecretMask::occurs_in(std::string_view text) const {
  return std::ranges::any_of(spellings_, [text](const std::string& spelling) {
    return text.find(spelling) != std::string_view::npos;
  });
}

std::string SecretMask::apply(std::string text) const {
  std::size_t covered = 0;
  return repair_utf8(occurs_in(text) ? apply_before(text, text.size(), covered) : std::move(text));
}

std::string SecretMask::apply_before(std::string_view text, std::size_t end, std::size_t& covered) const {
  std::vector<std::size_t> next;  // Where each spelling occurs next.
  next.reserve(spellings_.size());
  for (const std::string& spelling : spellings_) next.push_back(text.find(spelling));
  std::string masked;
  while (true) {
    const auto first = std::ranges::min_element(next);
    if (first == next.end() || *first >= end) break;
    const std::string& spelling = spellings_[static_cast<std::size_t>(first - next.begin())];
    // Secrets that overlap share one ***, so that no part of either shows.
    if (*first >= covered) masked.append(text.substr(covered, *first - covered)).append("***");
    covered = std::max(covered, *first + spelling.size());
    *first = text.find(spelling, *first + 1);
  }
  if (covered < end) masked.append(text.substr(covered, end - covered));
  covered -= std::min(covered, end);
  return masked;
}

bool SecretMask::apply_within(Json& value) const {
  if (spellings_.empty()) return false;
  bool changed = false;
  if (const auto* text = value.if_string(); text != nullptr && occurs_in(*text)) {
    value = apply(std::string(*text));
    changed = true;
  } else if (JsonArray* list = value.if_array()) {
    for (Json& item : *list) changed |= apply_within(item);
  } else if (JsonObject* map = value.if_object()) {
    JsonObject masked;
    for (auto& member : *map) {
      changed |= apply_within(member.value()) || occurs_in(member.key());
      masked[apply(std::string(member.key()))] = std::move(member.value());
    }
    *map = std::move(masked);
  }
  return changed;
}

std::string SecretMask::apply_to_json_text(std::string text) const {
  if (!spellings_.empty() && text.find('\\') != std::string::npos) {
    if (auto value = parse_json(text); value && apply_within(*value)) text = to_json(*value);
  }
  return apply(std::move(text));
}

std::size_t SecretMask::undecided_from(std::string_view text) const {
  std::size_t from = text.size();
  for (const std::string& spelling : spellings_) {
    std::size_t at = text.size() - std::min(text.size(), spelling.size() - 1);
    while (at < from && !spelling.starts_with(text.substr(at))) ++at;
    from = std::min(from, at);
  }
  return from;
}

std::string StreamMask::feed(std::string_view piece) {
  held_ += piece;
  return release(size_in_whole_characters(std::string_view(held_).substr(0, mask_.undecided_from(held_))));
}

std::string StreamMask::release(std::size_t bytes) {
  std::string masked = repair_utf8(mask_.apply_before(held_, bytes, covered_));
  held_.erase(0, bytes);
  return masked;
}

}  // namespace perdure
