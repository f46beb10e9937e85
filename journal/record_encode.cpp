#include <fmt/format.h>

#include "journal/record_codec.hpp"
#include "journal/record_fields.hpp"

namespace perdure {
namespace {

class ContentWriter {
 public:
  std::string out;

  void write(bool value) { out += value ? "true" : "false"; }
  void write(std::integral auto value) { out += fmt::format_int(value).c_str(); }
  void write(Duration value) { write(value.count()); }
  void write(Timestamp value) { write(value.time_since_epoch()); }
  void write(const std::string& text) { append_json_string(out, text); }
  void write(const Json& value) { append_json(out, value); }
  void write(const JsonObject& value) { append_json(out, value); }
  void write(const MessageContent& content) { content.append_json_to(out); }
  void write(const StepPath& path) { write(path.numbers()); }
  void write(const Dag& dag) { write(dag.source); }

  template <class Enum>
    requires std::is_enum_v<Enum>
  void write(Enum value) {
    append_json_string(out, name_of(value));
  }
  template <class T>
  void write(const std::optional<T>& value) {
    write(*value);
  }
  template <class T>
  void write(const std::shared_ptr<T>& value) {
    write(*value);
  }
  template <class... T>
  void write(const std::variant<T...>& value) {
    std::visit([this](const auto& held) { this->write(held); }, value);
  }
  template <class T>
  void write(const std::vector<T>& items) {
    out += '[';
    for (const T& item : items) {
      separate();
      write(item);
    }
    out += ']';
  }

  void write(const Fingerprint& parts) {
    out += '{';
    for (const FingerprintPart& part : parts) member(part.name, part.digest);
    out += '}';
  }

  template <class T>
    requires requires { Stored<T>::kType; }
  void write(const T& value) {
    out += '{';
    if (!Stored<T>::kType.empty()) member("type", std::string(Stored<T>::kType));
    Stored<T>::fields(value, [this](std::string_view name, const auto& field) {
      if (!is_blank(field)) this->member(name, field);
    });
    out += '}';
  }

 private:
  template <class T>
  static bool is_blank(const T& value) {
    if constexpr (std::is_enum_v<T> || std::is_same_v<T, Failure> || std::is_same_v<T, InterruptRaised>) {
      return false;
    } else if constexpr (requires { value.empty(); }) {
      return value.empty();
    } else if constexpr (requires(T copy) { copy.reset(); }) {
      return !value;
    } else {
      return value == T{};
    }
  }

  void separate() {
    if (out.back() != '{' && out.back() != '[') out += ',';
  }

  void member(std::string_view name, const auto& value) {
    separate();
    append_json_string(out, name);
    out += ':';
    write(value);
  }
};

}  // namespace

std::string encode_content(const RecordBody& body) {
  ContentWriter writer;
  writer.write(body);
  return std::move(writer.out);
}

std::string encode_target(const Target& target) {
  ContentWriter writer;
  writer.write(target);
  return std::move(writer.out);
}

}  // namespace perdure
