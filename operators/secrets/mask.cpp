#include "operators/secrets/mask.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <utility>

#include "engine/base/masked_text.hpp"
#include "engine/base/text.hpp"
#include "engine/dag/sensitivity.hpp"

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

// By their key, and by the `index` of each object that they are in.
using StringsByKey = std::map<std::pair<std::string, std::string_view>, std::vector<Json*>>;

// A stream can interleave the pieces of several choices or calls, which only their index tells apart.
void gather_strings(Json& value, std::string_view key, const std::string& indexes, StringsByKey& strings) {
  if (value.is_string()) {
    strings[{"", key}].push_back(&value);
    if (!indexes.empty()) strings[{indexes, key}].push_back(&value);
  } else if (JsonArray* list = value.if_array()) {
    for (Json& item : *list) gather_strings(item, key, indexes, strings);
  } else if (JsonObject* map = value.if_object()) {
    std::string own = indexes;
    for (const char* name : {"index", "output_index"}) {
      const Json* index = map->if_contains(name);
      if (index != nullptr && index->is_int64()) own += std::to_string(index->get_int64()) + '/';
    }
    for (auto& member : *map) gather_strings(member.value(), member.key(), own, strings);
  }
}

}  // namespace

SecretMask::SecretMask(const SecretNames& names, const Environment::Variables& variables) {
  for (const std::string& name : names.secrets) add_variable(variables, name, kShortestSecret);
  for (const std::string& name : names.api_keys) add_variable(variables, name, kShortestApiKey);
  for (const std::string& name : split(variable_of(variables, kMaskedNamesVariable), ','))
    add_variable(variables, name, kShortestApiKey);
  add_api_key(variable_of(variables, kStoreVariable), kStoreVariable);
  add_api_key(password_in(variable_of(variables, kStoreVariable)), kStoreVariable);
  for (const auto& [name, values] : variables.file_values) {
    if (names.settings.contains(name)) continue;
    for (const std::string& value : values) {
      if (!is_plain_setting(name, value)) add_api_key(value, name);
    }
  }
}

void SecretMask::add_variable(const Environment::Variables& variables, std::string_view name,
                              std::size_t shortest) {
  add(name, variable_of(variables, name), shortest);
  const auto earlier = variables.file_values.find(name);
  if (earlier == variables.file_values.end()) return;
  for (const std::string& value : earlier->second) add(name, value, shortest);
}

void SecretMask::add(std::string_view variable, std::string_view value, std::size_t shortest) {
  if (value.size() < shortest || std::ranges::find(secrets_, value, &Secret::value) != secrets_.end()) return;
  secrets_.push_back({std::string(value), text_of_marker({variable})});
  for (const char byte : first_bytes_of_spellings(value)) first_bytes_.set(static_cast<unsigned char>(byte));
  // A value that was read from a file often ends in a newline, which shells and servers drop.
  add(variable, trim(value), shortest);
  add(variable, repair_utf8(std::string(value)), shortest);  // As it is written into JSON.
}

SecretMask::Match SecretMask::match_at(std::string_view text, std::size_t at) const {
  Match longest;
  for (const Secret& secret : secrets_) {
    const SpellingMatch match = match_spelling(secret.value, text.substr(at));
    if (match.size > longest.size || (match.undecided && longest.secret == nullptr)) longest.secret = &secret;
    longest.size = std::max(longest.size, match.size);
    longest.undecided = longest.undecided || match.undecided;
  }
  return longest;
}

std::size_t SecretMask::next_candidate(std::string_view text, std::size_t at) const {
  if (secrets_.empty()) return text.size();
  while (at < text.size() && !first_bytes_[static_cast<unsigned char>(text[at])]) ++at;
  return at;
}

bool SecretMask::occurs_in(std::string_view text) const {
  for (std::size_t at = 0; (at = next_candidate(text, at)) < text.size(); ++at) {
    if (match_at(text, at).size > 0) return true;
  }
  return false;
}

std::string SecretMask::apply(std::string text) const {
  std::size_t covered = 0;
  return repair_utf8(occurs_in(text) ? apply_before(text, text.size(), covered) : std::move(text));
}

std::string SecretMask::apply_before(std::string_view text, std::size_t end, std::size_t& covered) const {
  std::string masked;
  for (std::size_t at = 0; (at = next_candidate(text.substr(0, end), at)) < end; ++at) {
    const Match match = match_at(text, at);
    if (match.size == 0) continue;
    // Secrets that overlap share one marker, so that no part of either shows.
    if (at >= covered) masked.append(text.substr(covered, at - covered)).append(match.secret->marker);
    covered = std::max(covered, at + match.size);
  }
  if (covered < end) masked.append(text.substr(covered, end - covered));
  covered -= std::min(covered, end);
  return masked;
}

void SecretMask::apply_within(Json& value) const {
  if (secrets_.empty()) return;
  StringsByKey strings;
  gather_strings(value, "", "", strings);
  for (const auto& [key, parts] : strings) {
    if (parts.size() > 1) apply_across(parts);
  }
  apply_to_each(value);
}

void SecretMask::apply_across(const std::vector<Json*>& parts) const {
  std::string joined;
  for (const Json* part : parts) joined += std::string_view(part->get_string());
  if (!occurs_in(joined)) return;
  std::string_view rest = joined;
  std::size_t covered = 0;
  for (Json* part : parts) {
    const std::size_t size = part->get_string().size();
    *part = repair_utf8(apply_before(rest, size, covered));
    rest.remove_prefix(size);
  }
}

bool SecretMask::apply_to_each(Json& value) const {
  bool changed = false;
  if (const auto* text = value.if_string(); text != nullptr && occurs_in(*text)) {
    value = apply(std::string(*text));
    changed = true;
  } else if (JsonArray* list = value.if_array()) {
    for (Json& item : *list) changed |= apply_to_each(item);
  } else if (JsonObject* map = value.if_object()) {
    JsonObject masked;
    for (auto& member : *map) {
      changed |= apply_to_each(member.value()) || occurs_in(member.key());
      masked[apply(std::string(member.key()))] = std::move(member.value());
    }
    *map = std::move(masked);
  }
  return changed;
}

std::string SecretMask::apply_to_json_text(std::string text) const {
  if (!secrets_.empty() && text.find('\\') != std::string::npos) {
    if (auto value = parse_json(text); value && apply_to_each(*value)) text = to_json(*value);
  }
  return apply(std::move(text));
}

std::size_t SecretMask::undecided_from(std::string_view text) const {
  std::size_t reach = 0;
  for (const Secret& secret : secrets_)
    reach = std::max(reach, secret.value.size() * kLongestSpellingOfAByte);
  std::size_t at = text.size() - std::min(text.size(), reach);
  while ((at = next_candidate(text, at)) < text.size() && !match_at(text, at).undecided) ++at;
  return at;
}

std::string StreamMask::feed(std::string_view piece) {
  held_ += piece;
  return release(size_in_whole_characters(std::string_view(held_).substr(0, mask_.undecided_from(held_))));
}

std::string StreamMask::cut_off() {
  const std::size_t from = mask_.undecided_from(held_);
  if (held_.size() - from < SecretMask::kShortestSecret) return finish();
  const std::string& marker = mask_.match_at(held_, from).secret->marker;
  std::string masked = release(from);
  if (std::exchange(covered_, 0) == 0) masked += marker;
  held_.clear();
  return masked;
}

std::string StreamMask::release(std::size_t bytes) {
  std::string masked = repair_utf8(mask_.apply_before(held_, bytes, covered_));
  held_.erase(0, bytes);
  return masked;
}

}  // namespace perdure
