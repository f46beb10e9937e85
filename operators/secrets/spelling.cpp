#include "operators/secrets/spelling.hpp"

#include <utf8.h>

#include <algorithm>
#include <boost/container/small_vector.hpp>
#include <cstdint>
#include <iterator>
#include <optional>

#include "engine/base/characters.hpp"
#include "engine/base/json.hpp"
#include "engine/base/text.hpp"

namespace perdure {
namespace {

constexpr std::size_t kMostBackslashes = 8;  // One, escaped three times.

// A byte that starts no valid character stands alone.
std::string_view first_character(std::string_view text) {
  std::size_t length = 1;
  while (length < std::min<std::size_t>(4, text.size()) && continues_character(text[length])) ++length;
  const std::string_view character = text.substr(0, length);
  const bool is_valid = length > 1 && utf8::is_valid(character.begin(), character.end());
  return text.substr(0, is_valid ? length : 1);
}

std::u16string utf16_of(std::string_view character) {
  if (character.size() == 1) return {static_cast<char16_t>(static_cast<std::uint8_t>(character.front()))};
  std::u16string units;
  utf8::unchecked::utf8to16(character.begin(), character.end(), std::back_inserter(units));
  return units;
}

// What follows the backslash in the character's short escape, if it has one.
std::optional<char> escape_letter_of(char character) {
  const std::size_t place = std::string_view("\"'/\b\f\n\r\t").find(character);
  if (place == std::string_view::npos) return std::nullopt;
  return "\"'/bfnrt"[place];
}

// Each `take` moves past what it expects, and notes when the text ran out first.
class SpellingReader {
 public:
  using Ends = boost::container::small_vector<std::size_t, 8>;

  explicit SpellingReader(std::string_view text) : text_(text) {}

  bool ran_out() const { return ran_out_; }

  // Adds the end of each spelling of the character that starts at `from`.
  void read(std::string_view character, std::size_t from, Ends& ends) {
    const auto attempt = [&](auto take_spelling) {
      at_ = from;
      if (take_spelling() && std::ranges::find(ends, at_) == ends.end()) ends.push_back(at_);
    };
    attempt([&] { return take(character) || (character == " " && take("+")); });
    if (from == text_.size()) return;
    if (text_[from] == '%') {
      attempt([&] { return take_encoded(character, "%"); });
      attempt([&] { return take_encoded(character, "%25"); });
    } else if (text_[from] == '\\') {
      attempt([&] { return take_escaped(character); });
      for (std::size_t count = 2; character == "\\" && count <= kMostBackslashes; count *= 2) {
        attempt([&] { return take(std::string(count, '\\')); });
      }
    }
  }

 private:
  bool take(std::string_view expected) {
    const std::string_view found = text_.substr(at_, expected.size());
    if (found == expected) {
      at_ += expected.size();
      return true;
    }
    ran_out_ = ran_out_ || expected.starts_with(found);
    return false;
  }

  bool take_hex(unsigned number, unsigned digits) {
    while (digits-- > 0) {
      const unsigned digit = number >> (4 * digits) & 0xFU;
      if (!take({&"0123456789abcdef"[digit], 1}) && !take({&"0123456789ABCDEF"[digit], 1})) return false;
    }
    return true;
  }

  bool take_encoded(std::string_view character, std::string_view percent) {
    return std::ranges::all_of(
        character, [&](char byte) { return take(percent) && take_hex(static_cast<std::uint8_t>(byte), 2); });
  }

  bool take_backslashes() {
    std::size_t count = 0;
    while (count < kMostBackslashes && take("\\")) ++count;
    return count > 0;
  }

  bool take_escaped(std::string_view character) {
    if (!take_backslashes()) return false;
    if (!take("u")) {
      const std::optional<char> letter = escape_letter_of(character.front());
      return letter && take({&*letter, 1});
    }
    const std::u16string units = utf16_of(character);
    return take_hex(units[0], 4) &&
           (units.size() == 1 || (take_backslashes() && take("u") && take_hex(units[1], 4)));
  }

  std::string_view text_;
  std::size_t at_ = 0;
  bool ran_out_ = false;
};

}  // namespace

std::string spell_secret(std::string_view value, PieceKind kind) {
  if (kind == PieceKind::kSecretInUrl) return percent_encode(value);
  if (kind != PieceKind::kSecretInJson) return std::string(value);
  std::string quoted;
  append_json_string(quoted, value);
  return quoted.substr(1, quoted.size() - 2);
}

SpellingMatch match_spelling(std::string_view value, std::string_view text) {
  // Most tries end here: up to the first escape, text can be read in only one way.
  std::size_t plain = 0;
  for (; plain < value.size(); ++plain) {
    if (plain == text.size()) return {.undecided = true};
    if (text[plain] == '\\' || text[plain] == '%' || text[plain] == '+') break;
    if (text[plain] != value[plain]) return {};
  }
  value.remove_prefix(plain);

  // From there on it may be read in several: "%25" is one character, or three.
  SpellingReader reader(text);
  SpellingReader::Ends ends{plain};
  while (!value.empty() && !ends.empty()) {
    const std::string_view character = first_character(value);
    value.remove_prefix(character.size());
    SpellingReader::Ends further;
    for (const std::size_t from : ends) reader.read(character, from, further);
    ends = std::move(further);
  }
  return {.size = ends.empty() ? 0 : std::ranges::max(ends), .undecided = reader.ran_out()};
}

std::string first_bytes_of_spellings(std::string_view value) {
  return std::string(value.substr(0, 1)) + (value.starts_with(' ') ? "\\%+" : "\\%");
}

}  // namespace perdure
