#pragma once

// The writing of pieces, standard input and request bodies, for render.cpp.

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>

#include "engine/calls/target.hpp"
#include "engine/expression/template.hpp"

namespace perdure {

enum class PieceEncoding : std::uint8_t { kPlain, kUrl, kJsonString };

// Builds pieces, joining adjacent text. All that one writer takes counts as one payload.
class PieceWriter {
 public:
  explicit PieceWriter(const Scope& scope) : scope_(scope) {}

  Result<void> write(std::string_view text, PieceEncoding encoding = PieceEncoding::kPlain);
  void write(const SecretName& secret, PieceEncoding encoding);
  Result<void> write_part(const Template::Part& part, PieceEncoding encoding);
  // Encodes the template's own text as well as its holes.
  Result<void> write(const Template& text, PieceEncoding encoding);
  Result<void> write(const Pieces& pieces);

  Pieces take() { return std::exchange(pieces_, {}); }
  const Scope& scope() const { return scope_; }

 private:
  const Scope& scope_;
  Pieces pieces_;
  std::size_t bytes_ = 0;
};

// What a Content-Type asks for. Without one, a string goes as it is and any other value as JSON.
enum class PayloadFormat : std::uint8_t { kByValue, kJson, kForm };

struct RenderedPayload {
  Pieces pieces;
  bool is_text = false;  // The value was a string.
};

Result<RenderedPayload> render_payload(const ValueTemplate& value, PayloadFormat format, const Scope& scope);
Result<RenderedPayload> render_payload(const Json& value, PayloadFormat format, const Scope& scope);

}  // namespace perdure
