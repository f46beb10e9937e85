#include "engine/dag/field.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "engine/dag/scalar.hpp"

namespace perdure {

DocField DocField::as_owner(std::string_view kind) const {
  DocField field = *this;
  field.owner_kind_ = kind;
  field.owner_key_ = key_;
  field.is_owner_ = true;
  return field;
}

std::string DocField::owner() const {
  return owner_key_ == nullptr ? "" : fmt::format("{} {}", owner_kind_, in_quotes(owner_key_->text));
}

std::string DocField::sentence(std::string_view predicate) const {
  if (is_owner_) return fmt::format("{} {}", owner(), predicate);
  if (key_ == nullptr) return fmt::format("the file {}", predicate);
  return fmt::format("{}{}{}{} {}", owner(), owner_key_ == nullptr ? "" : ": ", is_item_ ? "an item of " : "",
                     in_quotes(name()), predicate);
}

void DocField::error(std::string_view predicate) const {
  problems_->error(node_->offset, sentence(predicate));
}

void DocField::error_at_key(std::string_view predicate) const {
  problems_->error(key_offset(), sentence(predicate));
}

void DocField::error_within(std::size_t offset, std::string_view predicate) const {
  problems_->add(Severity::kError, node_->place_within(offset), sentence(predicate));
}

void DocField::warning(std::string_view predicate) const {
  problems_->add(Severity::kWarning, {node_->offset}, sentence(predicate));
}

void DocField::wrong_kind(std::string_view wanted) const {
  if (is(DocKind::kNull)) {
    error_at_key(fmt::format("has no value; it must be {}", wanted));
  } else {
    error(fmt::format("must be {}, not {}", wanted, json_kind(*stored_)));
  }
}

std::optional<std::string_view> DocField::text() const {
  if (!node_->is_scalar() || (is(DocKind::kNull) && node_->text.empty())) {
    wrong_kind(is(DocKind::kMap) ? R"(text (quote it if it has braces or ": "))" : "text");
    return std::nullopt;
  }
  if (!stored_->is_string()) stored_->emplace_string() = node_->text;
  return node_->text;
}

std::optional<bool> DocField::boolean() const {
  const std::optional<bool> flag = spelt_boolean(node_->text);
  if (!flag) error("must be true or false");
  return flag;
}

std::optional<int> DocField::integer(int least, int most) const {
  if (const std::optional<Json> spelt = spelt_number(node_->text)) {
    const auto amount = spelt->to_number<double>();
    if (amount >= least && amount <= most && amount == std::floor(amount)) return static_cast<int>(amount);
  }
  error(fmt::format("must be a whole number from {} to {}", least, most));
  return std::nullopt;
}

std::optional<unsigned> DocField::whole_number(unsigned least, unsigned most) const {
  const std::optional<int> amount = integer(static_cast<int>(least), static_cast<int>(most));
  return amount ? std::optional(static_cast<unsigned>(*amount)) : std::nullopt;
}

std::optional<double> DocField::number(double least, double most) const {
  if (const std::optional<Json> spelt = spelt_number(node_->text)) {
    const auto amount = spelt->to_number<double>();
    if (amount >= least && amount <= most) return amount;
  }
  error(fmt::format("must be a number from {} to {}", least, most));
  return std::nullopt;
}

std::optional<Duration> DocField::duration() const {
  if (!node_->is_scalar() || is(DocKind::kNull)) {
    wrong_kind("a duration such as 90s");
    return std::nullopt;
  }
  const Result<Duration> parsed = parse_duration(text().value_or(""));
  if (parsed) return *parsed;
  error(fmt::format("is wrong: {}", parsed.error().message));
  return std::nullopt;
}

std::optional<Duration> DocField::timeout() const {
  const std::optional<Duration> length = duration();
  if (length != Duration::zero()) return length;
  error("must be longer than zero");
  return std::nullopt;
}

const Json& DocField::value() const {
  check_numbers(*node_, *problems_);
  return *stored_;
}

std::optional<std::size_t> DocField::one_of(std::span<const std::string_view> choices) const {
  const std::optional<std::string_view> word = text();
  if (!word) return std::nullopt;
  const auto found = std::ranges::find(choices, *word);
  if (found != choices.end()) return static_cast<std::size_t>(found - choices.begin());
  const std::string nearest = problems_->suggest(*word, choices);
  error(
      fmt::format("cannot be {}{}", in_quotes(*word),
                  nearest.empty() ? fmt::format("; the choices are {}", fmt::join(choices, ", ")) : nearest));
  return std::nullopt;
}

std::vector<DocField> DocField::items() const {
  if (!is(DocKind::kList)) {
    if (!is(DocKind::kNull)) wrong_kind("a list");
    return {};
  }
  std::vector<DocField> fields(node_->children.size(), *this);
  for (std::size_t i = 0; i < fields.size(); ++i) {
    fields[i].node_ = node_->children[i];
    fields[i].stored_ = &stored_->get_array()[i];
    fields[i].is_item_ = true;
    fields[i].is_owner_ = false;
  }
  return fields;
}

std::vector<DocField> DocField::one_or_more() const {
  return node_->is_scalar() && !is(DocKind::kNull) ? std::vector{*this} : items();
}

std::vector<DocField> DocField::members() const {
  if (!is(DocKind::kMap)) {
    if (!is(DocKind::kNull)) wrong_kind(R"(a map of "name: value" entries)");
    return {};
  }
  std::vector<DocField> fields(node_->children.size() / 2, *this);
  for (std::size_t i = 0; i < fields.size(); ++i) {
    fields[i].key_ = node_->children[2 * i];
    fields[i].node_ = node_->children[2 * i + 1];
    fields[i].stored_ = &(stored_->get_object().begin() + i)->value();
    fields[i].is_item_ = false;
    fields[i].is_owner_ = false;
  }
  return fields;
}

}  // namespace perdure
