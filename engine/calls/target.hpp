#pragma once

// A rendered command or request. It is safe to store: secrets are holes, filled as the call leaves.

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "engine/base/names.hpp"

namespace perdure {

// How a piece's text is read: as it is, or as the name of a secret and the way its value is inserted.
enum class PieceKind : std::uint8_t { kText, kSecret, kSecretInUrl, kSecretInJson };
constexpr auto names_of(PieceKind) { return names("text", "secret", "secret_in_url", "secret_in_json"); }

struct Piece {
  PieceKind kind = PieceKind::kText;
  std::string text;
  bool operator==(const Piece&) const = default;
};

using Pieces = std::vector<Piece>;

struct NamedPieces {
  std::string name;
  Pieces value;
  bool operator==(const NamedPieces&) const = default;
};

struct ProcessTarget {
  std::vector<Pieces> argv;
  std::vector<NamedPieces> env;
  Pieces input;
  bool is_script = false;  // It is a `shell`, which operators/process/script.hpp starts.
  bool operator==(const ProcessTarget&) const = default;
};

struct HttpTarget {
  std::string method;
  Pieces url;
  std::vector<NamedPieces> headers;  // With a Content-Type if there is a body.
  std::optional<Pieces> body;
  std::vector<unsigned> success_status;  // Beside 2xx. It is no part of the request.
  bool operator==(const HttpTarget&) const = default;
};

// A callable of the program that embeds the C++ library: a tool with its arguments as JSON, or one of an
// agent's guardrails with the text to judge.
struct CodeTarget {
  std::string name;
  std::string input;
  std::string guarded_agent;  // Empty for a tool.
  bool operator==(const CodeTarget&) const = default;
};

using Target = std::variant<ProcessTarget, HttpTarget, CodeTarget>;

}  // namespace perdure
