#include "operators/mcp/content.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "engine/base/base64.hpp"
#include "engine/schema/schema.hpp"

namespace perdure {
namespace {

constexpr std::size_t kMostContentBlocks = 10'000;

std::string mcp_left_out(std::string_view what, const Json& holder, std::string_view key) {
  const std::string_view data = json_text(holder, key);
  const std::string_view type = json_text(holder, "mimeType");
  return fmt::format("[{} left out: {}, {} bytes]", what, type.empty() ? "unknown type" : type,
                     (data.find_last_not_of('=') + 1) * 3 / 4);
}

// Adds it to the files if a model can take it.
std::string text_of_mcp_bytes(std::string_view what, const Json& holder, std::string_view key,
                              const McpFiles& files) {
  std::optional<std::string> bytes = decode_base64(json_text(holder, key));
  const std::string_view type = bytes ? type_for_models(*bytes) : "";
  if (type.empty() || files.kept.size() == Limits::kAttachments || files.is_left_out(*bytes))
    return mcp_left_out(what, holder, key);
  const std::size_t number = files.kept.size() + 1;
  files.kept.push_back(make_file(*std::move(bytes), fmt::format("file-{}", number), type));
  return fmt::format("[{}: {}]", what, describe(files.kept.back().ref));
}

std::string text_of_mcp_link(const Json& link) {
  std::string text = fmt::format("[link to {}", json_text(link, "uri"));
  for (const char* key : {"name", "description"}) {
    if (!json_text(link, key).empty()) text.append("; ").append(json_text(link, key));
  }
  return text + "]";
}

std::string text_of_mcp_block(const Json& block, const McpFiles& files) {
  const std::string_view type = json_text(block, "type");
  if (type == "text") return std::string(json_text(block, "text"));
  if (type == "image" || type == "audio") return text_of_mcp_bytes(type, block, "data", files);
  if (type == "resource_link") return text_of_mcp_link(block);
  const Json* resource = json_member(block, "resource");
  if (type != "resource" || resource == nullptr)
    return fmt::format("[content of type \"{}\" left out]", type);
  const std::string name = fmt::format("resource {}", json_text(*resource, "uri"));
  if (json_member(*resource, "text") == nullptr) return text_of_mcp_bytes(name, *resource, "blob", files);
  return fmt::format("[{}]\n{}", name, json_text(*resource, "text"));
}

bool spells_mcp_value(std::string_view text, const Json& value) {
  if (value.is_string() && value.get_string() == text) return true;
  const auto parsed = parse_json(text, Limits::kValueNesting);
  return parsed && *parsed == value;
}

// Most servers repeat it as text. What is no map they wrap, and they give a list's items a block each.
bool repeats_structured_content(const std::vector<std::string_view>& texts, const Json& structured) {
  const auto is_in_a_block = [&](const Json& value) {
    return std::ranges::any_of(texts, [&](std::string_view text) { return spells_mcp_value(text, value); });
  };
  if (is_in_a_block(structured)) return true;
  if (!structured.is_object() || structured.get_object().size() != 1) return false;
  const auto& only = *structured.get_object().begin();
  if (only.key() != "result" && only.key() != "content") return false;
  const Json& wrapped = only.value();
  return is_in_a_block(wrapped) || (!texts.empty() && wrapped.is_array() &&
                                    std::ranges::equal(texts, wrapped.get_array(), spells_mcp_value));
}

}  // namespace

bool is_mcp_error_result(const Json& result) {
  const Json* flag = json_member(result, "isError");
  return flag != nullptr && *flag == true;
}

std::string text_of_mcp_result(const Json& result, const Json& tool,
                               const std::function<std::string(std::string text)>& mask,
                               const McpFiles& files) {
  std::vector<std::string> parts;
  std::vector<std::string_view> texts;
  if (const Json* content = json_member(result, "content"); content != nullptr && content->is_array()) {
    std::string joined;
    std::string masked_apart;
    for (const Json& block : content->get_array()) {
      if (parts.size() == kMostContentBlocks) {
        parts.push_back(
            fmt::format("[{} more blocks left out]", content->get_array().size() - kMostContentBlocks));
        break;
      }
      if (!json_text(block, "text").empty()) texts.push_back(json_text(block, "text"));
      const std::string text = text_of_mcp_block(block, files);
      joined += text;
      masked_apart += parts.emplace_back(mask(text));
    }
    // A secret spans blocks, so the text cannot be cut where it was.
    if (parts.size() > 1 && mask(masked_apart) != masked_apart) parts = {mask(std::move(joined))};
  }
  if (const Json* structured = json_member(result, "structuredContent")) {
    std::string text = mask(to_json(*structured));
    const Json* schema = json_member(tool, "outputSchema");
    std::vector<std::string> problems;
    if (schema != nullptr && !is_mcp_error_result(result)) {
      const Schema compiled = Schema::compile_what_is_known(*schema);
      // Problems quote the start of a value, which could be the start of a secret.
      const auto masked = parse_json(text, Limits::kValueNesting);
      if (masked && !compiled.check(*structured).empty()) problems = compiled.check(*masked);
    }
    if (!structured->is_null() && !repeats_structured_content(texts, *structured))
      parts.push_back(std::move(text));
    if (!problems.empty()) {
      parts.push_back(fmt::format("[the call succeeded, but its result breaks the tool's output schema: {}]",
                                  fmt::join(problems, "; ")));
    }
  }
  // A secret of several lines may have come a line to a block.
  return mask(fmt::format("{}", fmt::join(parts, "\n")));
}

}  // namespace perdure
