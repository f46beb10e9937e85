#include "operators/secrets/seal.hpp"

#include <span>
#include <utility>

#include "engine/base/digest.hpp"
#include "engine/base/masked_text.hpp"
#include "engine/base/text.hpp"
#include "operators/secrets/spelling.hpp"

namespace perdure {
namespace {

std::string seal_of(std::string_view text, std::string_view salt) {
  const Digest digest = sha256({"perdure seal\n", salt, "\n", text});
  return to_hex(std::span(digest).first(16));
}

std::optional<std::string> text_with_seal(std::string_view masked, std::string_view seal,
                                          std::string_view salt, const Environment::Variables& variables) {
  for (const PieceKind spelling : {PieceKind::kSecret, PieceKind::kSecretInJson, PieceKind::kSecretInUrl}) {
    bool are_all_long = true;
    std::string text = replace_markers(masked, [&](MaskMarker marker) {
      const std::string_view value = trim(variable_of(variables, marker.variable));
      are_all_long = are_all_long && value.size() >= kShortestSealedSecret;
      return spell_secret(value, spelling);
    });
    if (are_all_long && seal_of(text, salt) == seal) return text;
  }
  return std::nullopt;
}

}  // namespace

std::string seal_text(std::string masked, std::string_view original, std::string_view salt,
                      const Environment::Variables& variables) {
  const std::string seal = seal_of(original, salt);
  if (!text_with_seal(masked, seal, salt, variables)) return masked;
  std::string_view unplaced = seal;
  return replace_markers(masked, [&](MaskMarker marker) {
    return text_of_marker({marker.variable, std::exchange(unplaced, {})});
  });
}

std::optional<std::string> unseal_text(std::string_view masked, std::string_view salt,
                                       const Environment::Variables& variables) {
  std::string_view seal;
  replace_markers(masked, [&](MaskMarker marker) {
    if (seal.empty()) seal = marker.seal;
    return std::string();
  });
  return seal.empty() ? std::nullopt : text_with_seal(masked, seal, salt, variables);
}

}  // namespace perdure
