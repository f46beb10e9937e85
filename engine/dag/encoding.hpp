#pragma once

#include <string>
#include <string_view>

namespace perdure {

struct DecodedText {
  std::string text;   // UTF-8 with LF line ends and no byte-order mark. With a fault, the text before it.
  std::string fault;  // Why the rest cannot be read, or "".
};

// Reads a file saved as UTF-8 or as UTF-16, with or without a byte-order mark.
DecodedText decode_file(std::string_view bytes);

}  // namespace perdure
