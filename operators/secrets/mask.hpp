#pragma once

#include <bitset>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "engine/base/json.hpp"
#include "engine/dag/definition.hpp"
#include "operators/environment.hpp"
#include "operators/secrets/spelling.hpp"

namespace perdure {

// Replaces the values of secrets with markers (engine/base/masked_text.hpp), whether they are spelt raw, as
// in JSON or as in a URL.
class SecretMask {
 public:
  // Shorter values are placeholders, and masking them would garble ordinary text.
  static constexpr std::size_t kShortestSecret = 4;
  static constexpr std::size_t kShortestApiKey = 8;

  SecretMask() = default;
  SecretMask(const SecretNames& names, const Environment::Variables& variables);
  void add_api_key(std::string_view value, std::string_view variable) {
    add(variable, value, kShortestApiKey);
  }

  // The result is valid UTF-8.
  std::string apply(std::string text) const;
  // Masks every string and key of a provider's message. Strings under the same key are taken for parts of one
  // text, which a secret may span.
  void apply_within(Json& value) const;
  // For text that may be JSON, and must then stay so.
  std::string apply_to_json_text(std::string text) const;

  bool occurs_in(std::string_view text) const;
  // The offset from which the text could be the beginning of a secret, or its size.
  std::size_t undecided_from(std::string_view text) const;

 private:
  friend class StreamMask;

  struct Secret {
    std::string value;
    std::string marker;
  };
  struct Match : SpellingMatch {
    const Secret* secret = nullptr;  // Whose spelling is the longest; if none is whole, one that may yet be.
  };

  void add(std::string_view variable, std::string_view value, std::size_t shortest);
  // Its value, and those that it had before it was rotated.
  void add_variable(const Environment::Variables& variables, std::string_view name, std::size_t shortest);
  // The first offset from `at` on where a secret could start, or the text's size.
  std::size_t next_candidate(std::string_view text, std::size_t at) const;
  // The longest spelling of any value at this offset.
  Match match_at(std::string_view text, std::size_t at) const;
  // Masks every string and key by itself. Returns whether any of them changed.
  bool apply_to_each(Json& value) const;
  void apply_across(const std::vector<Json*>& parts) const;
  // Masks the text before `end`. `covered` counts the leading bytes that an earlier marker stands for, and is
  // updated for the text from `end` on.
  std::string apply_before(std::string_view text, std::size_t end, std::size_t& covered) const;

  std::vector<Secret> secrets_;
  std::bitset<256> first_bytes_;
};

// Masks text that arrives in pieces, by holding back what could be part of a secret or of a character.
class StreamMask {
 public:
  explicit StreamMask(const SecretMask& mask) : mask_(mask) {}

  // Joined, the results are what SecretMask::apply makes of the joined pieces.
  std::string feed(std::string_view piece);
  std::string finish() { return release(held_.size()); }
  // In place of `finish` if the writer was killed: it may have got part of the way through a secret.
  std::string cut_off();

 private:
  std::string release(std::size_t bytes);

  const SecretMask& mask_;
  std::string held_;
  std::size_t covered_ = 0;
};

}  // namespace perdure
