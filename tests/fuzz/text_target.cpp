// The input goes to each of the small parsers. For masking, its first two lines are secrets.

#include <fmt/core.h>

#include "engine/base/masked_text.hpp"
#include "engine/base/text.hpp"
#include "engine/dag/encoding.hpp"
#include "operators/secrets/spelling.hpp"
#include "scheduler/host/env_file.hpp"
#include "scheduler/http/target.hpp"
#include "tests/fuzz/input.hpp"
#include "tests/fuzz/properties.hpp"
#include "tests/fuzz/targets.hpp"

namespace perdure {
namespace {

void check_json_text(std::string_view text) {
  const auto value = parse_json(text);
  if (!value) {
    require(value.error().offset <= text.size(), value.error().message);
    return require_message(value.error().message);
  }
  require(is_utf8(text) && json_nesting(*value) <= Limits::kNesting);
  const std::string canonical = canonical_json(*value);
  for (const std::string& written : {to_json(*value), to_pretty_json(*value), canonical}) {
    const auto read = parse_json(written);
    require_same(read ? canonical_json(*read) : read.error().message, canonical);
  }
  // The C library is a second opinion on a number.
  if (value->is_double())
    require(value->get_double() == std::strtod(std::string(text).c_str(), nullptr), text);
  if (value->is_int64()) require(value->get_int64() == std::stoll(std::string(text)), text);
  if (value->is_uint64()) require(value->get_uint64() == std::stoull(std::string(text)), text);
}

void check_time_text(std::string_view text) {
  using std::chrono::floor;
  using std::chrono::milliseconds;
  if (const auto duration = parse_duration(text)) {
    require(*duration >= Duration::zero() && *duration <= std::chrono::years(100));
    const auto read = parse_duration(format_duration(*duration));
    require(read && *read == floor<milliseconds>(*duration), format_duration(*duration));
  }
  if (const auto time = parse_timestamp(text)) {
    require(text.find('\0') == std::string_view::npos, text);
    const auto read = parse_timestamp(format_timestamp(*time));
    require(read && *read == floor<milliseconds>(*time), format_timestamp(*time));
  }
  if (const auto date = parse_date(text)) require_same(format_date(*date), text);
}

void check_utf8_text(std::string_view bytes) {
  const std::string valid = repair_utf8(std::string(bytes));
  require(is_utf8(valid) && is_utf8(bytes) == (valid == bytes) &&
          is_utf8(abbreviate(valid, valid.size() / 2)));
  const auto read = parse_json(to_json(Json(bytes)));
  require(read && json_to_text(*read) == valid, valid);
  const std::string shown = printable(bytes);
  const auto steers = [](unsigned char c) { return (c < ' ' && c != '\n' && c != '\t') || c == 0x7F; };
  require(is_utf8(shown) && std::ranges::none_of(shown, steers), shown);
  const DecodedText decoded = decode_file(bytes);
  require(is_utf8(decoded.text) && decoded.text.find('\r') == std::string::npos, decoded.text);
}

void check_env_text(std::string_view bytes) {
  const auto variables = parse_env_file(bytes, "env");
  if (!variables) {
    require(variables.error().message.starts_with("env:"), variables.error().message);
    return require_masked(variables.error().message);
  }
  std::string written;
  for (const auto& [name, value] : *variables) {
    require(value.find('\0') == std::string::npos && name.find('=') == std::string::npos, name);
    written += name + "=\"";
    for (const char c : value) {
      if (c == '"' || c == '\\' || c == '\r') written += '\\';
      written += c == '\r' ? 'r' : c;
    }
    written += "\"\n";
  }
  const auto again = parse_env_file(written, "env");
  require(again && *again == *variables, written);
}

void check_target_text(std::string_view text) {
  ApiRequest request;
  if (const auto parsed = parse_request_target(text, request); !parsed)
    return require_message(parsed.error().message);
  for (const std::string& segment : request.path) require(is_utf8(segment), segment);
  for (const auto& [name, value] : request.query) require(is_utf8(name) && is_utf8(value), name);
  const std::string written = format_request_target(request);
  ApiRequest again;
  require(parse_request_target(written, again) && again.path == request.path && again.query == request.query,
          written);
}

void check_masked_text(std::string_view input) {
  Environment::Variables secrets;
  for (const char* name : {"A", "B"}) secrets[name] = take_input_part(input).substr(0, 40);
  const SecretMask mask({.secrets = {"A", "B"}}, secrets);
  const std::string whole = mask.apply(std::string(input));
  StreamMask stream(mask);
  std::string joined;
  for (const std::string_view piece : cut_into_pieces(input)) {
    const std::string released = stream.feed(piece);
    require(is_utf8(released), released);
    joined += released;
  }
  require_same(joined + stream.finish(), whole);
  for (const auto& [name, secret] : secrets) {
    // The mask's own stars, or a replacement character, may complete such a secret by chance.
    if (secret.size() < SecretMask::kShortestSecret ||
        secret.find_first_of("*\xEF\xBF\xBD") != std::string::npos)
      continue;
    for (const PieceKind kind : {PieceKind::kSecret, PieceKind::kSecretInJson, PieceKind::kSecretInUrl}) {
      const std::string spelling = spell_secret(secret, kind);
      if (spelling.find("\xEF\xBF\xBD") == std::string::npos)
        require(with_bare_markers(whole).find(spelling) == std::string::npos, whole);
    }
  }
}

}  // namespace

void fuzz_text(std::string_view input) {
  check_json_text(input);
  check_time_text(input);
  check_utf8_text(input);
  check_env_text(input);
  check_target_text(input);
  check_masked_text(input);
}

}  // namespace perdure
