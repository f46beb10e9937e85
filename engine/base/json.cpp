#include "engine/base/json.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstring>
#include <functional>
#include <vector>

#include "engine/base/byte_scan.hpp"
#include "engine/base/text.hpp"

namespace perdure {
namespace {

enum class JsonStyle : std::uint8_t { kCompact, kCanonical, kPretty };

class JsonWriter {
 public:
  JsonWriter(std::string& out, JsonStyle style) : out_(out), style_(style) {}

  void write(const Json& value) {
    switch (value.kind()) {
      case boost::json::kind::null: out_ += "null"; break;
      case boost::json::kind::bool_: out_ += value.get_bool() ? "true" : "false"; break;
      case boost::json::kind::int64: write_number(value.get_int64()); break;
      case boost::json::kind::uint64: write_number(value.get_uint64()); break;
      case boost::json::kind::double_: write_double(value.get_double()); break;
      case boost::json::kind::string: append_json_string(out_, value.get_string()); break;
      case boost::json::kind::array:
        write_each('[', value.get_array(), ']', [this](const Json& item) { write(item); });
        break;
      case boost::json::kind::object: write_object(value.get_object()); break;
    }
  }

 private:
  template <class... Number>
  void write_number(Number... number) {
    std::array<char, 32> digits{};
    out_.append(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), number...).ptr);
  }

  void write_double(double number) {
    const bool whole = number == std::trunc(number);
    if (!std::isfinite(number)) {
      out_ += "null";
    } else if (whole && number >= -0x1p63 && number < 0x1p63) {
      write_number(static_cast<std::int64_t>(number));
    } else if (whole && number > 0 && number < 0x1p64) {
      write_number(static_cast<std::uint64_t>(number));
    } else if (whole) {
      write_number(number,
                   std::chars_format::scientific);  // Digits alone would read as too large an integer.
    } else {
      write_number(number);
    }
  }

  void write_object(const JsonObject& object) {
    using Member = JsonObject::value_type;
    const auto write_member = [this](const Member& member) {
      append_json_string(out_, member.key());
      out_ += style_ == JsonStyle::kPretty ? ": " : ":";
      write(member.value());
    };
    if (style_ != JsonStyle::kCanonical || object.size() < 2) {
      write_each('{', object, '}', write_member);
      return;
    }
    std::vector<std::reference_wrapper<const Member>> sorted(object.begin(), object.end());
    std::ranges::sort(sorted, {}, [](const Member& member) { return std::string_view(member.key()); });
    write_each('{', sorted, '}', write_member);
  }

  template <class Items, class WriteItem>
  void write_each(char open, const Items& items, char close, WriteItem write_item) {
    out_ += open;
    ++depth_;
    bool first = true;
    for (const auto& item : items) {
      if (!std::exchange(first, false)) out_ += ',';
      break_line();
      write_item(item);
    }
    --depth_;
    if (!first) break_line();
    out_ += close;
  }

  void break_line() {
    if (style_ == JsonStyle::kPretty) out_.append(1, '\n').append(2 * depth_, ' ');
  }

  std::string& out_;
  JsonStyle style_;
  std::size_t depth_ = 0;
};

std::string written(const Json& value, JsonStyle style) {
  std::string out;
  JsonWriter(out, style).write(value);
  return out;
}

char* write_escape(char* to, unsigned char byte) {
  *to++ = '\\';
  switch (byte) {
    case '"':
    case '\\': *to = static_cast<char>(byte); break;
    case '\n': *to = 'n'; break;
    case '\r': *to = 'r'; break;
    case '\t': *to = 't'; break;
    default: return fmt::format_to(to, "u{:04x}", byte);
  }
  return to + 1;
}

// `to` has room for six bytes for each of the text's.
char* write_escaped(char* to, std::string_view text) {
  const auto needs_escape = [](std::uint64_t word) {
    return has_byte_below(word, 0x20) || has_byte(word, '"') || has_byte(word, '\\');
  };
  for (std::size_t at = 0; at < text.size();) {
    std::uint64_t word = 0;
    for (; text.size() - at >= sizeof word; at += sizeof word, to += sizeof word) {
      std::memcpy(&word, &text[at], sizeof word);
      if (needs_escape(word)) break;
      std::memcpy(to, &word, sizeof word);
    }
    for (const std::size_t end = std::min(at + sizeof word, text.size()); at < end; ++at) {
      const auto byte = static_cast<unsigned char>(text[at]);
      if (byte >= 0x20 && byte != '"' && byte != '\\') {
        *to++ = text[at];
      } else {
        to = write_escape(to, byte);
      }
    }
  }
  return to;
}

// Every payload goes through this on the loop, so it appends block by block and not escape by escape.
void append_escaped(std::string& out, std::string_view text) {
  constexpr std::size_t kBlock = 2048;
  std::array<char, 6 * kBlock> escaped;
  if (const std::size_t likely = out.size() + text.size() + text.size() / 4; likely > out.capacity())
    out.reserve(likely);
  for (std::size_t at = 0; at < text.size(); at += kBlock) {
    const char* end = write_escaped(escaped.data(), text.substr(at, kBlock));
    out.append(escaped.data(), static_cast<std::size_t>(end - escaped.data()));
  }
}

}  // namespace

void append_json_string(std::string& out, std::string_view text) {
  out += '"';
  if (find_invalid_utf8(text) == std::string_view::npos) {
    append_escaped(out, text);
  } else {
    append_escaped(out, repair_utf8(std::string(text)));
  }
  out += '"';
}

void append_json(std::string& out, const Json& value) { JsonWriter(out, JsonStyle::kCompact).write(value); }
std::string to_json(const Json& value) { return written(value, JsonStyle::kCompact); }
std::string to_pretty_json(const Json& value) {
  const std::string text = written(value, JsonStyle::kPretty);
  std::string safe;
  safe.reserve(text.size());
  for (std::size_t at = 0; at < text.size(); ++at) {
    const bool is_c1 = text[at] == '\xC2' && static_cast<unsigned char>(text[at + 1]) < 0xA0;
    if (is_c1 || text[at] == '\x7F') {
      safe += fmt::format("\\u{:04x}", static_cast<unsigned char>(text[is_c1 ? ++at : at]));
    } else {
      safe += text[at];
    }
  }
  return safe;
}
std::string canonical_json(const Json& value) { return written(value, JsonStyle::kCanonical); }

std::string json_to_text(const Json& value) {
  return value.is_string() ? std::string(value.get_string()) : to_json(value);
}

std::string_view json_kind(const Json& value) {
  if (value.is_string()) return "a string";
  if (value.is_number()) return "a number";
  if (value.is_array()) return "a list";
  if (value.is_object()) return "a map";
  return value.is_bool() ? "a boolean" : "null";
}

std::size_t json_nesting(const Json& value) {
  std::size_t deepest = 0;
  if (const JsonArray* list = value.if_array()) {
    for (const Json& item : *list) deepest = std::max(deepest, json_nesting(item));
  } else if (const JsonObject* map = value.if_object()) {
    for (const auto& member : *map) deepest = std::max(deepest, json_nesting(member.value()));
  }
  return value.is_structured() ? deepest + 1 : 0;
}

const Json* json_member(const Json& value, std::string_view key) {
  return value.is_object() ? value.get_object().if_contains(key) : nullptr;
}

std::string_view json_text(const Json& value, std::string_view key) {
  const Json* member = json_member(value, key);
  return member != nullptr && member->is_string() ? std::string_view(member->get_string())
                                                  : std::string_view();
}

}  // namespace perdure
