#include "operators/models/anthropic_stream.hpp"

#include <algorithm>
#include <map>

#include "engine/base/text.hpp"
#include "operators/models/lenient_json.hpp"

namespace perdure {
namespace {

struct StreamedBlock {
  JsonObject members;
  std::string input;  // The fragments of its JSON so far.
  bool is_closed = false;
};

// Blank input means {}, but only if the stream says that no more was to come.
bool lacks_its_input(const StreamedBlock& block) {
  const Json* type = block.members.if_contains("type");
  const Json* input = block.members.if_contains("input");
  return type != nullptr && *type == "tool_use" && !block.is_closed && trim(block.input).empty() &&
         (input == nullptr || *input == JsonObject());
}

void overwrite_members(JsonObject& target, const Json& source) {
  if (!source.is_object()) return;
  for (const auto& member : source.get_object()) {
    if (!member.value().is_null()) target[member.key()] = member.value();
  }
}

// A delta's members are named for those of the block that they add to, so unknown kinds are kept too.
void add_block_delta(StreamedBlock& block, const JsonObject& delta) {
  for (const auto& member : delta) {
    const std::string_view key = member.key();
    const Json& value = member.value();
    if (key == "type") continue;
    if (key == "partial_json") {
      if (value.is_string()) block.input += std::string_view(value.get_string());
    } else if (key == "citation") {
      make_list(block.members["citations"]).push_back(value);
    } else if (value.is_string() && key != "signature") {
      make_text(block.members[key]).append(value.get_string());
    } else if (!value.is_null()) {
      block.members[key] = value;
    }
  }
}

Json whole_block(StreamedBlock block) {
  Json whole = std::move(block.members);
  if (trim(block.input).empty()) return whole;
  // A call's input stays text, so that the model is told if it is malformed.
  if (json_text(whole, "type") == "tool_use") {
    make_map(whole)["input"] = block.input;
  } else if (auto input = parse_json(block.input)) {
    make_map(whole)["input"] = *std::move(input);
  }
  return whole;
}

class AnthropicAssembler final : public StreamAssembler {
 public:
  bool take(const Json& event) override {
    const std::string_view type = json_text(event, "type");
    if (type == "message_start") {
      message_.clear();
      blocks_.clear();
      overwrite_members(message_, member_or_null(event, "message"));
    } else if (type == "message_delta") {
      bytes_ += streamed_bytes(event);
      overwrite_members(message_, member_or_null(event, "delta"));
      // The counts are totals so far.
      overwrite_members(make_map(message_["usage"]), member_or_null(event, "usage"));
    } else if (type.starts_with("content_block_")) {
      take_block_event(type, event);
    }
    return type == "message_stop";
  }

  std::size_t bytes() const override { return bytes_; }

  Json finish() override {
    if (message_["stop_reason"] != "max_tokens" &&
        std::ranges::any_of(blocks_, [](const auto& block) { return lacks_its_input(block.second); }))
      message_["error"] = "the stream begins a tool call, and neither gives its input nor ends it";
    JsonArray& content = make_list(message_["content"]);
    for (auto& [index, block] : blocks_) content.push_back(whole_block(std::move(block)));
    if (lost_a_block_) message_["error"] = "the stream adds to a block that it never began";
    return std::move(message_);
  }

 private:
  void take_block_event(std::string_view type, const Json& event) {
    const std::uint64_t index = count_or_zero(event, "index");
    const Json& block = member_or_null(event, "content_block");
    const Json& delta = member_or_null(event, "delta");
    if (type == "content_block_start" && block.is_object()) {
      bytes_ += streamed_bytes(block);
      blocks_[index] = {block.get_object()};
    } else if (type == "content_block_delta" && delta.is_object()) {
      bytes_ += streamed_bytes(delta);
      const auto found = blocks_.find(index);
      lost_a_block_ |= found == blocks_.end();
      if (found != blocks_.end()) add_block_delta(found->second, delta.get_object());
    } else if (type == "content_block_stop" && member_or_null(event, "incomplete") == true) {
      blocks_.erase(index);
    } else if (type == "content_block_stop" && blocks_.contains(index)) {
      blocks_[index].is_closed = true;
    }
  }

  JsonObject message_;
  std::map<std::uint64_t, StreamedBlock> blocks_;
  bool lost_a_block_ = false;
  std::size_t bytes_ = 0;
};

}  // namespace

std::unique_ptr<StreamAssembler> make_anthropic_assembler() { return std::make_unique<AnthropicAssembler>(); }

}  // namespace perdure
