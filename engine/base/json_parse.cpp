#include <fmt/core.h>

#include <algorithm>
#include <boost/json/basic_parser_impl.hpp>
#include <boost/json/value_stack.hpp>
#include <charconv>

#include "engine/base/json.hpp"
#include "engine/base/json_foreign.hpp"
#include "engine/base/json_surrogates.hpp"
#include "engine/base/text.hpp"

namespace perdure {
namespace {

template <class Number>
bool read_number(std::string_view text, Number& number) {
  return std::from_chars(text.begin(), text.end(), number).ec == std::errc();
}

// Builds a value as Boost.JSON does, but reads numbers from their text.
struct ExactBuilder {
  using Code = boost::json::error_code;
  bool keeps_digits = false;
  using View = boost::json::string_view;
  // NOLINTBEGIN(readability-identifier-naming): the parser requires these names.
  static constexpr std::size_t max_array_size = JsonArray::max_size();
  static constexpr std::size_t max_object_size = JsonObject::max_size();
  static constexpr std::size_t max_key_size = boost::json::string::max_size();
  static constexpr std::size_t max_string_size = boost::json::string::max_size();
  // NOLINTEND(readability-identifier-naming)

  boost::json::value_stack stack;
  std::string number_start;
  std::string complaint;
  std::size_t room = SIZE_MAX;  // For further keys and values.

  bool take_room(Code& code) {
    if (room-- > 0) return true;
    complaint = fmt::format("more than {} keys and values", Limits::kDocumentValues);
    code = boost::json::error::array_too_large;
    return false;
  }

  bool on_document_begin(Code&) { return stack.reset(), true; }
  static bool on_document_end(Code&) { return true; }
  bool on_array_begin(Code& code) { return take_room(code); }
  bool on_array_end(std::size_t size, Code&) { return stack.push_array(size), true; }
  bool on_object_begin(Code& code) { return take_room(code); }
  bool on_object_end(std::size_t size, Code&) { return stack.push_object(size), true; }
  bool on_string_part(View text, std::size_t, Code&) { return stack.push_chars(text), true; }
  bool on_string(View text, std::size_t, Code& code) { return stack.push_string(text), take_room(code); }
  bool on_key_part(View text, std::size_t, Code&) { return stack.push_chars(text), true; }
  bool on_key(View text, std::size_t, Code& code) { return stack.push_key(text), take_room(code); }
  bool on_number_part(View text, Code&) { return number_start.append(text), true; }
  bool on_int64(std::int64_t number, View, Code& code) {
    return number_start.clear(), stack.push_int64(number), take_room(code);
  }
  bool on_uint64(std::uint64_t number, View, Code& code) {
    return number_start.clear(), stack.push_uint64(number), take_room(code);
  }
  bool on_bool(bool value, Code& code) { return stack.push_bool(value), take_room(code); }
  bool on_null(Code& code) { return stack.push_null(), take_room(code); }
  static bool on_comment_part(View, Code&) { return true; }
  static bool on_comment(View, Code&) { return true; }

  bool on_double(double, View end, Code& code) {
    const std::string text = std::exchange(number_start, {}).append(end);
    double number = 0;
    const bool whole = text.find_first_of(".eE") == std::string::npos && text != "-0";
    const bool fits = !whole && read_number(text, number);
    if (!fits && keeps_digits) return stack.push_string(text), take_room(code);
    if (!fits) {
      complaint = fmt::format("the number {} cannot be held exactly in 64 bits; write it as a string",
                              abbreviate(text, 40));
      code = boost::json::error::exponent_overflow;
      return false;
    }
    stack.push_double(number);
    return take_room(code);
  }
};

JsonError json_error_at(std::string_view text, std::size_t offset, std::string_view what) {
  const std::string_view before = text.substr(0, offset);
  const std::size_t line_start = before.rfind('\n') + 1;
  return {offset, fmt::format("{} at line {}, column {}", what, std::ranges::count(before, '\n') + 1,
                              before.size() - line_start + 1)};
}

Result<Json, JsonError> parse_once(std::string_view text, std::size_t max_nesting, bool keeps_digits) {
  if (trim(text).empty()) return JsonError{0, "the text is empty"};
  boost::json::parse_options options;
  options.max_depth = max_nesting;
  boost::json::basic_parser<ExactBuilder> parser(options);
  // 32 MiB of short values would take a gigabyte. What Perdure wrote itself must always be read back.
  if (max_nesting < Limits::kStoredNesting) parser.handler().room = Limits::kDocumentValues;
  parser.handler().keeps_digits = keeps_digits;
  boost::json::error_code code;
  const std::size_t used = parser.write_some(false, text.data(), text.size(), code);
  if (!parser.handler().complaint.empty()) return json_error_at(text, used, parser.handler().complaint);
  if (code == boost::json::error::too_deep) {
    return json_error_at(text, used, fmt::format("nesting deeper than {} levels", max_nesting));
  }
  if (code) return json_error_at(text, used, code.message());
  if (used < text.size()) return json_error_at(text, used, "more text after the value");
  return parser.handler().stack.release();
}

Result<Json, JsonError> parse_mending(std::string_view text, std::size_t max_nesting, bool keeps_digits) {
  auto value = parse_once(text, max_nesting, keeps_digits);
  if (value || text.find("\\u") == std::string_view::npos) return value;
  const std::string mended = mend_surrogates(std::string(text));
  if (mended == text) return value;
  return parse_once(mended, max_nesting, keeps_digits);
}

}  // namespace

Result<Json, JsonError> parse_json(std::string_view text, std::size_t max_nesting) {
  return parse_mending(text, max_nesting, false);
}

Result<Json, JsonError> parse_foreign_json(std::string_view text) {
  return parse_mending(text, Limits::kNesting, true);
}

Result<Json, JsonError> parse_strict_json(std::string_view text, std::size_t max_nesting) {
  return parse_once(text, max_nesting, false);
}

}  // namespace perdure
