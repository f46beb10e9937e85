#include <fmt/core.h>

#include "journal/record_codec.hpp"
#include "journal/record_fields.hpp"

namespace perdure {
namespace {

constexpr const char* kMayBeLater = "; a later version of Perdure may have written it";

// Reads values out of parsed content, which it takes apart. The first fault is kept.
class ContentReader {
 public:
  explicit ContentReader(const DagRestorer& restore) : restore_(restore) {}

  std::string fault;

  void read(Json& json, bool& value) {
    if (expect(json.is_bool())) value = json.get_bool();
  }
  template <std::integral Integer>
  void read(Json& json, Integer& value) {
    boost::json::error_code code;
    value = json.to_number<Integer>(code);
    expect(!code);
  }
  void read(Json& json, Duration& value) {
    Duration::rep count = 0;
    read(json, count);
    value = Duration(count);
  }
  void read(Json& json, Timestamp& value) {
    Duration since_epoch{};
    read(json, since_epoch);
    value = Timestamp(since_epoch);
  }
  void read(Json& json, std::string& text) {
    if (expect(json.is_string())) text = json.get_string();
  }
  static void read(Json& json, Json& value) { value = std::move(json); }
  void read(Json& json, JsonObject& value) {
    if (expect(json.is_object())) value = std::move(json.get_object());
  }
  void read(Json& json, MessageContent& content) {
    std::string text;
    std::vector<FileRef> files;
    JsonObject* members = json.if_object();
    read(members != nullptr ? (*members)["text"] : json, text);
    if (members != nullptr) read((*members)["files"], files);
    if (members != nullptr) expect(members->size() == 2);
    content = {std::move(text), std::move(files)};
  }
  void read(Json& json, StepPath& path) {
    std::vector<std::uint32_t> numbers;
    read(json, numbers);
    path = StepPath(std::move(numbers));
  }
  void read(Json& json, std::shared_ptr<const Dag>& dag) {
    DagSource source;
    read(json, source);
    auto restored = restore_(source);
    if (restored) {
      dag = *std::move(restored);
    } else {
      complain(restored.error().message);
    }
  }

  template <class Enum>
    requires std::is_enum_v<Enum>
  void read(Json& json, Enum& value) {
    const auto named = json.is_string() ? from_name<Enum>(json.get_string()) : std::nullopt;
    if (named) {
      value = *named;
    } else {
      complain(fmt::format("the value {} is not known", to_json(json)));
    }
  }
  template <class T>
  void read(Json& json, std::optional<T>& value) {
    read(json, value.emplace());
  }
  template <class T>
  void read(Json& json, std::shared_ptr<const T>& value) {
    auto made = std::make_shared<T>();
    read(json, *made);
    value = std::move(made);
  }
  template <class... T>
  void read(Json& json, std::variant<T...>& value) {
    const std::string type(json_text(json, "type"));
    const bool known = ((type == Stored<T>::kType && (read(json, value.template emplace<T>()), true)) || ...);
    if (!known) complain(fmt::format("the type \"{}\" is not known", type));
  }
  template <class T>
  void read(Json& json, std::vector<T>& items) {
    if (!expect(json.is_array())) return;
    for (Json& item : json.get_array()) read(item, items.emplace_back());
  }

  void read(Json& json, Fingerprint& parts) {
    if (!expect(json.is_object())) return;
    for (auto& member : json.get_object()) {
      parts.push_back({member.key()});
      read(member.value(), parts.back().digest);
    }
  }

  template <class T>
    requires requires { Stored<T>::kType; }
  void read(Json& json, T& value) {
    if (!expect(json.is_object())) return;
    JsonObject& members = json.get_object();
    if (!Stored<T>::kType.empty()) members.erase("type");
    Stored<T>::fields(value, [&](std::string_view name, auto& field) {
      auto* const found = members.find(name);
      if (found == members.end()) return;
      this->read(found->value(), field);
      members.erase(found);
    });
    if (!members.empty())
      complain(fmt::format("the field \"{}\" is not known", std::string_view(members.begin()->key())));
  }

 private:
  bool expect(bool holds) {
    if (!holds) complain("a field has the wrong type");
    return holds;
  }
  void complain(std::string what) {
    if (fault.empty()) fault = std::move(what);
  }

  const DagRestorer& restore_;
};

}  // namespace

Result<Record> decode_record(const StoredRecord& stored, const DagRestorer& restore) {
  const Envelope& envelope = stored.envelope;
  const auto unreadable = [&](std::string_view why) {
    return Error{errors::kStore, fmt::format("record {} cannot be read: {}", envelope.sequence, why)};
  };
  if (!stored.content) return unreadable("its content was purged");
  auto json = parse_json(stored.content->bytes, Limits::kStoredNesting);
  if (!json) return unreadable(json.error().message);
  Record record{envelope.task, envelope.time, envelope.actor};
  ContentReader reader(restore);
  switch (envelope.channel) {
    case Channel::kState: reader.read(*json, record.body.emplace<StateRecord>()); break;
    case Channel::kSteps: reader.read(*json, record.body.emplace<StepRecord>()); break;
    case Channel::kLog: reader.read(*json, record.body.emplace<Logged>()); break;
    default: reader.fault = fmt::format("the channel {} is not known", static_cast<int>(envelope.channel));
  }
  if (!reader.fault.empty()) return unreadable(reader.fault + kMayBeLater);
  return record;
}

Result<Target> decode_target(Json stored) {
  const DagRestorer none;
  ContentReader reader(none);
  Target target;
  reader.read(stored, target);
  if (reader.fault.empty()) return target;
  return Error{errors::kStore,
               fmt::format("the stored call cannot be read: {}{}", reader.fault, kMayBeLater)};
}

}  // namespace perdure
