#include "operators/secrets/kept_output.hpp"

#include "engine/calls/file_reply.hpp"
#include "engine/dag/encoding.hpp"

namespace perdure {

ToolReply keep_output(OutputUse use, std::string bytes, const std::string& name,
                      std::string_view declared_type, const SecretMask& mask) {
  if (use == OutputUse::kFile) {
    // In UTF-16 it is still plain text.
    return mask.occurs_in(bytes) || mask.occurs_in(decode_file(bytes).text)
               ? reply_without_file()
               : reply_with_file(std::move(bytes), name, mask.occurs_in(declared_type) ? "" : declared_type);
  }
  ToolReply reply = reply_with_attachment(std::move(bytes), name);
  if (!reply.files.empty() && mask.occurs_in(*reply.files.front().bytes)) {
    return {Delivery::kRefused,
            {},
            permanent({errors::kMaskedSecret,
                       "its bytes hold the value of a secret, so it is neither stored nor sent"})};
  }
  reply.output = mask.apply_to_json_text(std::move(reply.output));
  return reply;
}

}  // namespace perdure
