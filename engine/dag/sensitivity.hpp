#pragma once

// Tells secrets from settings, for variables that no DAG calls either.

#include <string_view>

namespace perdure {

// Whether a value from the env file can go unmasked: one short word, a cloud region, a locale or a time zone,
// under a name that does not even hint at a secret.
bool is_plain_setting(std::string_view name, std::string_view value);

// Whether the name hints at a secret, and the value is one opaque word, not a URL, a path or plain words.
bool looks_like_a_credential(std::string_view name, std::string_view value);

// Whether the value is a connection string with a password, an Authorization header's value, a URL with user
// info, or the URL of a webhook or a DSN, which is all that it takes to use one.
bool holds_a_credential(std::string_view name, std::string_view value);

// Whether the name leaves no doubt, as PAY_TOKEN does and MAX_TOKENS and AUTH_URL do not.
bool names_a_secret(std::string_view name);

// As the URL spells it, or "".
std::string_view password_in(std::string_view url);

}  // namespace perdure
