#include "operators/secrets/settings.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "engine/base/masked_text.hpp"
#include "engine/base/text.hpp"
#include "engine/dag/sensitivity.hpp"
#include "operators/secrets/mask.hpp"

namespace perdure {
namespace {

// As the end of a sentence, or "".
std::string why_secret(const std::string& name, const std::string& value, const SecretMask& mask,
                       const Environment::Variables& variables) {
  if (variables.folder_secrets.contains(name)) return "another DAG of the folder uses it as a secret";
  if (std::ranges::count(split(variable_of(variables, kMaskedNamesVariable), ','), name) > 0)
    return fmt::format("{} lists it", kMaskedNamesVariable);
  if (!password_in(value).empty()) return "it holds a password";
  if (holds_a_credential(name, value)) return "it holds a credential";
  if (looks_like_a_credential(name, value)) return "its name and value look like a credential's";
  const auto held = masked_variable_in(mask.apply(value));
  return held ? fmt::format("it holds the value of {}, which is masked", *held) : "";
}

}  // namespace

Result<JsonObject> read_settings(const SecretNames& names, const Environment::Variables& variables) {
  constexpr std::size_t kSettingBytes = 65'536;
  JsonObject settings;
  if (names.settings.empty()) return settings;
  SecretNames known = names;
  known.api_keys.insert(known.api_keys.end(), variables.folder_secrets.begin(),
                        variables.folder_secrets.end());
  const SecretMask mask(known, variables);
  for (const auto& [name, is_needed] : names.settings) {
    const auto found = variables.find(name);
    if (found == variables.end()) {
      if (!is_needed) continue;
      return Error{
          errors::kUsage,
          fmt::format("the DAG reads env.{0}, and {0} is not set; set it where perdure runs or in its "
                      "--env-file, or write default(env.{0}, ...)",
                      name)};
    }
    const std::string& value = found->second;
    if (value.size() > kSettingBytes || find_invalid_utf8(value) != std::string::npos) {
      return Error{errors::kUsage,
                   fmt::format("the DAG reads env.{}, which must be UTF-8 text of at most {} bytes; pass the "
                               "name of a file instead",
                               name, kSettingBytes)};
    }
    if (const std::string why = why_secret(name, value, mask, variables); !why.empty()) {
      return Error{errors::kUsage,
                   fmt::format("the DAG reads env.{0}, which a run would store, but {1}; write "
                               "{{{{ secrets.{0} }}}} instead",
                               name, why)};
    }
    settings[name] = value;
  }
  return settings;
}

}  // namespace perdure
