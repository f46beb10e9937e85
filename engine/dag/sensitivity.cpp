#include "engine/dag/sensitivity.hpp"

#include "engine/expression/regex.hpp"

namespace perdure {

namespace {

bool hints_at_a_secret(std::string_view name) {
  static const Regex kHint = *Regex::compile(
      "(?i)secret|token|pass|pwd|key|cred|auth|private|salt|pepper|seed|phrase|sign|hmac|cert|cookie|session|"
      "bearer|jwt|licen[cs]e|hook|dsn|(^|_)(pw|pin|pat|psk|otp|sk|code)(_|$)");
  return kHint.found_in(name);
}

}  // namespace

bool is_plain_setting(std::string_view name, std::string_view value) {
  // Any other run of words or digits may be a password.
  static const Regex kPlain = *Regex::compile(
      R"re(^([A-Z]?[a-z]{1,14}|[A-Z]{1,14})re"
      R"re(|([a-z]{2,12}-)(gov-)?(north|south|east|west|central){1,2}-?\d{1,2}(-?[a-z])?)re"
      R"re(|(north|south|east|west|central){1,2}(us|europe|asia)\d?)re"
      R"re(|[a-z]{2}_[A-Z]{2}\.(UTF-8|utf8))re"
      R"re(|(Africa|America|Asia|Atlantic|Australia|Europe|Pacific)/[A-Z][A-Za-z_]{2,15})$)re");
  return kPlain.found_in(value) && !hints_at_a_secret(name);
}

bool looks_like_a_credential(std::string_view name, std::string_view value) {
  static const Regex kOpaque = *Regex::compile(R"(^[\w+=.~-][\w+=.~/-]{7,}$|PRIVATE KEY)");
  static const Regex kIdentifier = *Regex::compile("^[a-z]{1,14}([-_.][a-z]{1,14})?$");
  return hints_at_a_secret(name) && kOpaque.found_in(value) && !kIdentifier.found_in(value);
}

bool holds_a_credential(std::string_view name, std::string_view value) {
  static const Regex kSpelled =
      *Regex::compile(R"((?i)(password|pwd)\s*=\s*[^\s;&]|://[^\s/?#]+@|^\s*bearer\s+\S+\s*$)");
  // Not "Basic plan": base64 has a digit, a sign, or a capital after a small letter.
  static const Regex kBasic = *Regex::compile(R"(^\s*(?i:basic)\s+(\S*([\d+/=]|[a-z][A-Z])\S*)\s*$)");
  static const Regex kUrlIsTheKey = *Regex::compile("(?i)hook|dsn");
  return kSpelled.found_in(value) || kBasic.found_in(value) ||
         (kUrlIsTheKey.found_in(name) && value.find("://") != std::string_view::npos);
}

bool names_a_secret(std::string_view name) {
  static const Regex kSecret = *Regex::compile(
      "(?i)(secret|token|password|passwd|passphrase|(^|_)pass|_pwd|(api|access|secret|private|signing)_?key)"
      "$");
  return kSecret.found_in(name);
}

std::string_view password_in(std::string_view url) {
  constexpr std::string_view kParameter = "password=";
  if (const std::size_t at = url.rfind(kParameter); at != std::string_view::npos)
    return url.substr(at + kParameter.size(), url.find('&', at) - at - kParameter.size());
  const std::string_view credentials = url.substr(0, url.find('@'));
  const std::size_t colon = credentials.find(':', credentials.find("//"));
  return credentials.size() == url.size() || colon == std::string_view::npos ? ""
                                                                             : credentials.substr(colon + 1);
}

}  // namespace perdure
