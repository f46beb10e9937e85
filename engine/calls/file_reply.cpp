#include "engine/calls/file_reply.hpp"

#include <fmt/core.h>

#include "engine/base/text.hpp"
#include "engine/calls/not_text.hpp"
#include "engine/dag/encoding.hpp"

namespace perdure {
namespace {

// Stored results hold it, so it never changes.
constexpr std::string_view kNoFileNotice =
    "[This result is a file that holds the value of a secret, so it is not kept.]";

std::string type_of_file(std::string_view bytes, std::string_view declared) {
  constexpr std::string_view kTypeCharacters = "abcdefghijklmnopqrstuvwxyz0123456789+-./";
  if (const std::string_view known = type_for_models(bytes); !known.empty()) return std::string(known);
  std::string type = lowercase(trim(declared.substr(0, declared.find(';'))));
  if (!type.empty() && type.size() <= Limits::kNameBytes &&
      type.find_first_not_of(kTypeCharacters) == std::string::npos)
    return type;
  return is_utf8(bytes) && bytes.find('\0') == std::string_view::npos ? "text/plain"
                                                                      : "application/octet-stream";
}

}  // namespace

ToolReply reply_with_file(std::string bytes, std::string name, std::string_view declared_type) {
  const std::string type = type_of_file(bytes, declared_type);
  NewFile file = make_file(std::move(bytes), std::move(name), type);
  ToolReply reply{Delivery::kSucceeded, to_json(json_of_file(file.ref))};
  reply.files.push_back(std::move(file));
  return reply;
}

ToolReply reply_without_file() { return {Delivery::kSucceeded, std::string(kNoFileNotice)}; }

Result<void> check_has_file(std::string_view output) {
  if (output != kNoFileNotice) return {};
  return Error{errors::kMaskedSecret,
               "the task says `output: file`, but its bytes hold the value of a secret, so they are not "
               "kept. Leave the secret out, or use `output: text`, which masks it"};
}

ToolReply reply_with_attachment(std::string bytes, std::string name) {
  if (const std::string_view type = type_for_models(bytes); !type.empty()) {
    ToolReply reply{Delivery::kSucceeded};
    reply.files.push_back(make_file(std::move(bytes), std::move(name), type));
    return reply;
  }
  DecodedText decoded = decode_file(bytes);
  if (decoded.fault.empty()) return {Delivery::kSucceeded, std::move(decoded.text)};
  return {Delivery::kRefused,
          {},
          permanent(
              {errors::kAttachment,
               fmt::format("a model takes only PDF, PNG, JPEG, GIF, WebP and text, and this is none of them "
                           "(read as text, {}). Convert it in a task with `output: file`, and attach that",
                           decoded.fault)})};
}

MessageContent take_content(ToolReply& reply) {
  std::vector<FileRef> files;
  for (const NewFile& file : reply.files) {
    if (!type_for_models(*file.bytes).empty()) files.push_back(file.ref);
  }
  return {std::move(reply.output), std::move(files)};
}

}  // namespace perdure
