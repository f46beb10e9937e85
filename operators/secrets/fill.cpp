#include "operators/secrets/fill.hpp"

#include <fmt/core.h>

#include "operators/secrets/spelling.hpp"

namespace perdure {
namespace {

Result<std::string> fill_piece(const Piece& piece, const Environment::Variables& variables) {
  if (piece.kind == PieceKind::kText) return piece.text;
  const std::string_view value = variable_of(variables, piece.text);
  if (!value.empty()) return spell_secret(value, piece.kind);
  return Error{errors::kMissingSecret,
               fmt::format("the environment variable {} is {}; set it where perdure runs, then retry",
                           piece.text, variables.contains(piece.text) ? "empty" : "not set")};
}

}  // namespace

Result<std::string> fill_secrets(const Pieces& pieces, const Environment::Variables& variables) {
  if (pieces.size() == 1) return fill_piece(pieces.front(), variables);
  std::string text;
  for (const Piece& piece : pieces) {
    PERDURE_ASSIGN(const std::string part, fill_piece(piece, variables));
    text += part;
  }
  return text;
}

Result<std::string> fill_header(const NamedPieces& header, const Environment::Variables& variables) {
  constexpr std::string_view kLineEnds("\r\n\0", 3);
  std::string line = header.name + ": ";
  for (const Piece& piece : header.value) {
    PERDURE_ASSIGN(const std::string part, fill_piece(piece, variables));
    if (part.find_first_of(kLineEnds) != std::string::npos) {
      const std::string source =
          piece.kind == PieceKind::kText ? "its value" : "the environment variable " + piece.text;
      return Error{errors::kConfiguration,
                   fmt::format("the header {} cannot be sent, as {} holds a line break or a NUL; remove it",
                               header.name, source)};
    }
    line += part;
  }
  return line;
}

}  // namespace perdure
