#include "engine/calls/render_payload.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "engine/base/text.hpp"
#include "engine/expression/value.hpp"

namespace perdure {
namespace {

Result<void> write_as_json(PieceWriter& out, const ValueTemplate& value);

Result<void> write_template_as_json(PieceWriter& out, const Template& text) {
  if (const Expression* expression = text.sole_expression()) {
    PERDURE_ASSIGN(const Json value, expression->evaluate(out.scope()));
    return out.write(to_json(value));
  }
  PERDURE_TRY(out.write("\""));
  PERDURE_TRY(out.write(text, PieceEncoding::kJsonString));
  return out.write("\"");
}

Result<void> write_list_as_json(PieceWriter& out, const ValueTemplate::List& list) {
  PERDURE_TRY(out.write("["));
  for (const ValueTemplate& item : list) {
    PERDURE_TRY(out.write(&item == &list.front() ? "" : ","));
    PERDURE_TRY(write_as_json(out, item));
  }
  return out.write("]");
}

Result<void> write_map_as_json(PieceWriter& out, const ValueTemplate::Map& map) {
  PERDURE_TRY(out.write("{"));
  for (const auto& member : map) {
    PERDURE_TRY(
        out.write(fmt::format("{}{}:", &member == &map.front() ? "" : ",", to_json(Json(member.first)))));
    PERDURE_TRY(write_as_json(out, member.second));
  }
  return out.write("}");
}

Result<void> write_as_json(PieceWriter& out, const ValueTemplate& value) {
  if (const auto* text = std::get_if<Template>(&value.content)) return write_template_as_json(out, *text);
  if (const auto* list = std::get_if<ValueTemplate::List>(&value.content))
    return write_list_as_json(out, *list);
  if (const auto* map = std::get_if<ValueTemplate::Map>(&value.content)) return write_map_as_json(out, *map);
  return out.write(to_json(std::get<Json>(value.content)));
}

// Where JSON text that is written by hand has got to.
enum class JsonTextPlace : std::uint8_t { kBetweenValues, kInString, kAfterBackslash };

JsonTextPlace place_after(JsonTextPlace place, std::string_view text) {
  using enum JsonTextPlace;
  for (const char c : text) {
    if (place == kAfterBackslash) {
      place = kInString;
    } else if (c == '"') {
      place = place == kInString ? kBetweenValues : kInString;
    } else if (c == '\\' && place == kInString) {
      place = kAfterBackslash;
    }
  }
  return place;
}

// A hole inside a string is escaped, and one outside becomes exactly one value.
Result<void> write_json_text(PieceWriter& out, const Template& text) {
  JsonTextPlace place = JsonTextPlace::kBetweenValues;
  for (const Template::Part& part : text.parts) {
    const auto* expression = std::get_if<Expression>(&part);
    if (const auto* literal = std::get_if<std::string>(&part)) {
      place = place_after(place, *literal);
      PERDURE_TRY(out.write(*literal));
    } else if (place == JsonTextPlace::kAfterBackslash) {
      return Error{errors::kExpression,
                   R"(the JSON body has a backslash just before a {{ }}; write it as \\)"};
    } else if (place == JsonTextPlace::kInString) {
      PERDURE_TRY(out.write_part(part, PieceEncoding::kJsonString));
    } else if (expression != nullptr && expression->writes_json()) {
      PERDURE_TRY(out.write_part(part, PieceEncoding::kPlain));
    } else {
      PERDURE_TRY(write_template_as_json(out, Template{{part}}));
    }
  }
  return {};
}

Result<void> write_form_text(PieceWriter& out, const Template& text) {
  for (const Template::Part& part : text.parts) {
    PERDURE_TRY(out.write_part(
        part, std::holds_alternative<std::string>(part) ? PieceEncoding::kPlain : PieceEncoding::kUrl));
  }
  return {};
}

// Writes NAME=VALUE pairs. Null is left out, a list repeats its name, and anything deeper goes as JSON.
class FormFields {
 public:
  explicit FormFields(PieceWriter& out) : out_(out) {}

  template <class Value>
  Result<void> add(std::string_view name, const Value& value) {
    const auto* list = items_of(value);
    if (list == nullptr) return add_single(name, value);
    for (const Value& item : *list) PERDURE_TRY(add_one(name, item));
    return {};
  }

 private:
  static const JsonArray* items_of(const Json& value) { return value.if_array(); }
  static const ValueTemplate::List* items_of(const ValueTemplate& value) {
    return std::get_if<ValueTemplate::List>(&value.content);
  }

  // Text with holes, which may hold secrets, as against a value that renders to JSON.
  static const Template* text_of(const ValueTemplate& value) {
    const auto* text = std::get_if<Template>(&value.content);
    return text != nullptr && text->sole_expression() == nullptr ? text : nullptr;
  }

  Result<void> add_single(std::string_view name, const Json& value) { return add_one(name, value); }
  Result<void> add_single(std::string_view name, const ValueTemplate& value) {
    if (text_of(value) != nullptr) return add_one(name, value);
    PERDURE_ASSIGN(const Json rendered, value.render(out_.scope()));
    return add(name, rendered);
  }

  Result<void> add_one(std::string_view name, const Json& value) {
    if (value.is_null()) return {};
    PERDURE_TRY(begin_field(name));
    return out_.write(json_to_text(value), PieceEncoding::kUrl);
  }

  Result<void> add_one(std::string_view name, const ValueTemplate& value) {
    if (const Template* text = text_of(value)) {
      PERDURE_TRY(begin_field(name));
      return out_.write(*text, PieceEncoding::kUrl);
    }
    PERDURE_ASSIGN(const Json rendered, value.render(out_.scope()));
    return add_one(name, rendered);
  }

  Result<void> begin_field(std::string_view name) {
    return out_.write(fmt::format("{}{}=", std::exchange(first_, false) ? "" : "&", percent_encode(name)));
  }

  PieceWriter& out_;
  bool first_ = true;
};

// One hole, with at most the white space that a YAML block leaves around it, supplies the whole payload.
bool is_lone_hole(const Template& text) {
  const auto is_literal = [](const Template::Part& part) {
    return std::holds_alternative<std::string>(part);
  };
  const auto is_blank = [&](const Template::Part& part) {
    return is_literal(part) && trim(std::get<std::string>(part)).empty();
  };
  return std::ranges::count_if(text.parts, is_blank) + 1 == std::ssize(text.parts);
}

Result<void> write_payload_text(PieceWriter& out, const Template& text, PayloadFormat format) {
  if (format == PayloadFormat::kByValue || is_lone_hole(text)) return out.write(text, PieceEncoding::kPlain);
  return format == PayloadFormat::kJson ? write_json_text(out, text) : write_form_text(out, text);
}

}  // namespace

Result<void> PieceWriter::write(std::string_view text, PieceEncoding encoding) {
  if (encoding == PieceEncoding::kUrl) return write(percent_encode(text));
  if (encoding == PieceEncoding::kJsonString) {
    std::string quoted;
    append_json_string(quoted, text);
    return write(std::string_view(quoted).substr(1, quoted.size() - 2));
  }
  if (text.empty()) return {};
  bytes_ += text.size();
  if (const auto fits = check_value_bytes(bytes_); !fits)
    return Error{errors::kPayloadTooLarge, fits.error().message};
  if (pieces_.empty() || pieces_.back().kind != PieceKind::kText) pieces_.emplace_back();
  pieces_.back().text += text;
  return {};
}

void PieceWriter::write(const SecretName& secret, PieceEncoding encoding) {
  constexpr std::array kKinds{PieceKind::kSecret, PieceKind::kSecretInUrl, PieceKind::kSecretInJson};
  pieces_.push_back({kKinds[static_cast<std::size_t>(encoding)], secret.name});
}

Result<void> PieceWriter::write_part(const Template::Part& part, PieceEncoding encoding) {
  if (const auto* literal = std::get_if<std::string>(&part)) return write(*literal, encoding);
  if (const auto* secret = std::get_if<SecretName>(&part)) {
    write(*secret, encoding);
    return {};
  }
  PERDURE_ASSIGN(const Json value, std::get<Expression>(part).evaluate(scope_));
  return write(json_to_text(value), encoding);
}

Result<void> PieceWriter::write(const Template& text, PieceEncoding encoding) {
  for (const Template::Part& part : text.parts) PERDURE_TRY(write_part(part, encoding));
  return {};
}

Result<void> PieceWriter::write(const Pieces& pieces) {
  for (const Piece& piece : pieces) {
    if (piece.kind == PieceKind::kText) {
      PERDURE_TRY(write(piece.text));
    } else {
      pieces_.push_back(piece);
    }
  }
  return {};
}

Result<RenderedPayload> render_payload(const Json& value, PayloadFormat format, const Scope& scope) {
  PieceWriter out(scope);
  if (format == PayloadFormat::kForm && value.is_object()) {
    FormFields form(out);
    for (const auto& member : value.get_object()) PERDURE_TRY(form.add(member.key(), member.value()));
  } else {
    PERDURE_TRY(out.write(json_to_text(value)));
  }
  return RenderedPayload{out.take(), value.is_string()};
}

Result<RenderedPayload> render_payload(const ValueTemplate& value, PayloadFormat format, const Scope& scope) {
  if (const auto* constant = std::get_if<Json>(&value.content))
    return render_payload(*constant, format, scope);
  const auto* text = std::get_if<Template>(&value.content);
  if (text != nullptr && text->sole_expression() != nullptr) {
    PERDURE_ASSIGN(const Json whole, value.render(scope));
    return render_payload(whole, format, scope);
  }
  PieceWriter out(scope);
  const auto* map = std::get_if<ValueTemplate::Map>(&value.content);
  if (text != nullptr) {
    PERDURE_TRY(write_payload_text(out, *text, format));
  } else if (map != nullptr && format == PayloadFormat::kForm) {
    FormFields form(out);
    for (const auto& [name, member] : *map) PERDURE_TRY(form.add(name, member));
  } else {
    PERDURE_TRY(write_as_json(out, value));
  }
  return RenderedPayload{out.take(), text != nullptr};
}

}  // namespace perdure
