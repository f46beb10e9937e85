#include "engine/dag/section.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace perdure {
namespace {

struct KeySynonym {
  std::string_view written;
  std::string_view meant;
};

// What similar products call our keys. These are too far off for a spelling suggestion.
constexpr auto kKeySynonyms = std::to_array<KeySynonym>({
    {"api_key", "api_key_env"},
    {"cmd", "command"},
    {"cron", "schedule"},
    {"dag_id", "id"},
    {"dagrun_timeout", "timeout"},
    {"dependencies", "depends_on"},
    {"depends", "depends_on"},
    {"environment", "env"},
    {"if", "when"},
    {"input_schema", "parameters"},
    {"jobs", "tasks"},
    {"model", "name"},
    {"name", "id"},
    {"needs", "depends_on"},
    {"poke_interval", "poll"},
    {"priority_weight", "priority"},
    {"provider", "api"},
    {"retry", "retries"},
    {"run", "shell"},
    {"schedule_interval", "schedule"},
    {"script", "shell"},
    {"steps", "tasks"},
    {"system", "instructions"},
    {"system_prompt", "instructions"},
});

std::string suggest_key(const DocField& field, const std::vector<std::string_view>& known) {
  const auto* synonym = std::ranges::find(kKeySynonyms, field.name(), &KeySynonym::written);
  const bool listed =
      synonym != kKeySynonyms.end() && std::ranges::find(known, synonym->meant) != known.end();
  return field.problems().suggest(listed ? synonym->meant : field.name(), known);
}

}  // namespace

std::vector<DocField> named_entries(const std::optional<DocField>& section, std::string_view kind,
                                    std::string (*check_name)(std::string_view)) {
  std::vector<DocField> entries = section ? section->members() : std::vector<DocField>();
  for (DocField& entry : entries) {
    entry = entry.as_owner(kind);
    const std::string fault = check_name(entry.name());
    if (!fault.empty()) entry.error_at_key(fmt::format("needs another name: {}", fault));
  }
  return entries;
}

DocSection::DocSection(const DocField& map) : map_(map), untaken_(map.members()) {}

std::optional<DocField> DocSection::take(std::string_view key) {
  known_.push_back(key);
  const auto found = std::ranges::find(untaken_, key, &DocField::name);
  if (found == untaken_.end()) return std::nullopt;
  const DocField field = *found;
  untaken_.erase(found);
  return field;
}

std::optional<DocField> DocSection::take_unless_null(std::string_view key) {
  const std::optional<DocField> field = take(key);
  return field && field->is(DocKind::kNull) ? std::nullopt : field;
}

std::optional<DocField> DocSection::require(std::string_view key) {
  std::optional<DocField> field = take(key);
  if (!field) missing_.push_back(in_quotes(key));
  return field;
}

std::optional<DocField> DocSection::require_one_of(std::span<const std::string_view> keys) {
  std::optional<DocField> chosen;
  for (const std::string_view key : keys) {
    const std::optional<DocField> field = take(key);
    if (field && chosen) {
      field->error_at_key(fmt::format("cannot go with {}; keep one of them", in_quotes(chosen->name())));
    } else if (field) {
      chosen = field;
    }
  }
  if (!chosen) missing_.push_back(fmt::format("one of {}", fmt::join(keys, ", ")));
  return chosen;
}

std::optional<DocField> DocSection::take_if(bool applies, std::string_view key, std::string_view where) {
  std::optional<DocField> field = take(key);
  if (applies) return field;
  // With a key missing, there is no telling what applies.
  if (field && missing_.empty()) field->error_at_key(fmt::format("applies only to {}", where));
  return std::nullopt;
}

void DocSection::ignore_keys_starting(std::string_view prefix) {
  std::erase_if(untaken_, [&](const DocField& field) { return field.name().starts_with(prefix); });
}

std::string DocSection::description() {
  const std::optional<DocField> field = take("description");
  return field && !field->is(DocKind::kNull) ? std::string(field->text().value_or("")) : "";
}

void DocSection::finish() {
  bool misspelt = false;
  for (const DocField& field : untaken_) {
    std::string advice = suggest_key(field, known_);
    misspelt = misspelt || !advice.empty();
    if (field.name().find(':') != std::string_view::npos) {
      // What follows the colon is a value, which may be a credential.
      field.problems().error(field.key_offset(), "a key needs a space after its colon");
      misspelt = true;
      continue;
    }
    if (advice.empty()) advice = fmt::format("; the keys here are {}", fmt::join(known_, ", "));
    field.error_at_key(fmt::format("is an unknown key{}", advice));
  }
  if (misspelt || !(map_.is(DocKind::kMap) || map_.is(DocKind::kNull))) return;
  for (const std::string& key : missing_) map_.error_at_key(fmt::format("needs {}", key));
}

}  // namespace perdure
