#include "tests/fuzz/properties.hpp"

#include <fmt/core.h>

#include "engine/base/text.hpp"
#include "engine/dag/compile.hpp"
#include "journal/record_codec.hpp"

namespace perdure {

void require(bool holds, std::string_view evidence, Here where) {
  if (holds) return;
  throw BrokenProperty(
      fmt::format("{}:{}: {}", where.file_name(), where.line(), printable(abbreviate(evidence, 8000))));
}

void require_same(std::string_view one, std::string_view other, Here where) {
  if (one != other) require(false, fmt::format("these differ:\n{}\n{}", one, other), where);
}

bool is_utf8(std::string_view text) { return find_invalid_utf8(text) == std::string_view::npos; }

void require_message(std::string_view message, Here where) {
  require(!trim(message).empty() && is_utf8(message), message, where);
}

void require_storable(const Json& value, Here where) {
  const std::string text = to_json(value);
  const auto read = parse_json(text, Limits::kStoredNesting);
  require(bool(read), text, where);
  require_same(to_json(*read), text, where);
}

RecordBody stored_and_read(const RecordBody& body, Here where) {
  const StoredRecord stored{{.channel = static_cast<Channel>(body.index())},
                            Content{.bytes = encode_content(body)}};
  auto read = decode_record(stored, restore_dag);
  if (!read) require(false, read.error().message + "\n" + stored.content->bytes, where);
  require_same(encode_content(read->body), stored.content->bytes, where);
  return std::move(read->body);
}

StoredRecord seal_repeatably(ChainHead& head, std::string content) {
  StoredRecord sealed = seal(head, Timestamp(), "ann", Channel::kLog, 1, std::move(content));
  sealed.content->salt = {};
  sealed.envelope.content_digest = sha256({as_chars(sealed.content->salt), sealed.content->bytes});
  head.hash = hash_of(sealed.envelope);
  return sealed;
}

const SecretMask& fuzzed_mask() {
  static const SecretMask mask({.secrets = {"S"}}, {{"S", std::string(kFuzzedSecret)}});
  return mask;
}

void require_masked(std::string_view text, Here where) {
  require(is_utf8(text) && text.find(kFuzzedSecret) == std::string_view::npos, text, where);
}

}  // namespace perdure
