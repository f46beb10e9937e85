#pragma once

#include <string>
#include <string_view>

namespace perdure {

struct DecodedText {
  std::string text;   // UTF-8 with LF line ends and no byte-order mark. With a fault, the text before it.
  std::string fault;  // Why the rest cannot be read, or "".
};

// Reads a file as UTF-16 if its byte-order mark says so, and otherwise as UTF-8. Nothing is guessed. A NUL is
// a fault.
DecodedText decode_file(std::string_view bytes);

}  // namespace perdure
