#include "engine/calls/render.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "engine/base/text.hpp"
#include "engine/calls/render_payload.hpp"
#include "engine/expression/value.hpp"

namespace perdure {
namespace {

using namespace std::string_view_literals;

bool pieces_hold_any(const Pieces& pieces, std::string_view bytes) {
  return std::ranges::any_of(
      pieces, [&](const Piece& piece) { return piece.text.find_first_of(bytes) != std::string::npos; });
}

Result<Pieces> render_process_string(PieceWriter& writer, const Template& text, std::string_view what) {
  PERDURE_TRY(writer.write(text, PieceEncoding::kPlain));
  Pieces pieces = writer.take();
  if (!pieces_hold_any(pieces, "\0"sv)) return pieces;
  return Error{errors::kExpression, fmt::format("{} holds a NUL character, which a process cannot receive "
                                                "there; pass the value through stdin",
                                                what)};
}

Result<Target> render_process(const ProcessDef& definition, const Scope& scope, const Json* arguments) {
  ProcessTarget target{.is_script = definition.is_script};
  PieceWriter writer(scope);
  for (const Template& word : definition.argv) {
    PERDURE_ASSIGN(Pieces pieces,
                   render_process_string(writer, word, fmt::format("command[{}]", target.argv.size())));
    target.argv.push_back(std::move(pieces));
  }
  for (const auto& [name, value] : definition.env) {
    PERDURE_ASSIGN(Pieces pieces, render_process_string(writer, value, "the variable " + name));
    target.env.push_back({name, std::move(pieces)});
  }
  if (definition.input) {
    PERDURE_ASSIGN(RenderedPayload input, render_payload(*definition.input, PayloadFormat::kByValue, scope));
    target.input = std::move(input.pieces);
  } else if (arguments != nullptr) {
    PERDURE_ASSIGN(RenderedPayload input, render_payload(*arguments, PayloadFormat::kByValue, scope));
    target.input = std::move(input.pieces);
  }
  return Target(std::move(target));
}

// Follows a URL as it is written, to find data in a segment such as "..". No encoding protects that: clients
// and servers alike take it as a step to another resource.
class UrlPathGuard {
 public:
  void add_data(std::string_view encoded) {
    segment_ += encoded;
    has_data_ = true;
  }

  void add_literal(std::string_view text) {
    for (const char c : text) {
      if (c == '/' || c == '?' || c == '#') {
        end_segment();
        in_path_ = in_path_ && c == '/';
      } else {
        segment_ += c;
      }
    }
  }

  bool climbs() {
    end_segment();
    return climbs_;
  }

 private:
  void end_segment() {
    constexpr auto kDotSegments = names(".", "..", "%2e", "%2e.", ".%2e", "%2e%2e");
    if (in_path_ && has_data_ && std::ranges::count(kDotSegments, lowercase(segment_)) > 0) climbs_ = true;
    segment_.clear();
    has_data_ = false;
  }

  std::string segment_;
  bool in_path_ = true;
  bool has_data_ = false;
  bool climbs_ = false;
};

Result<std::string> text_for_url(const Expression& expression, const Scope& scope) {
  PERDURE_ASSIGN(const Json value, expression.evaluate(scope));
  if (!value.is_null() && !value.is_structured()) return json_to_text(value);
  return Error{errors::kExpression, fmt::format("{} is {}, which cannot go into a URL; use {}",
                                                abbreviate(expression.source(), 120), describe_value(value),
                                                value.is_null() ? "default()" : "join() or json()")};
}

// The names in the query of a URL, as they are written.
std::set<std::string> query_names_in(const Pieces& url) {
  const std::string text = show(url);
  std::set<std::string> found;
  for (std::size_t at = text.find('?'); at != std::string::npos; at = text.find('&', at + 1)) {
    found.insert(text.substr(at + 1, text.find_first_of("=&", at + 1) - at - 1));
  }
  return found;
}

// A fragment is never sent, and would swallow a query that came after it.
void drop_url_fragment(Pieces& url) {
  const auto piece =
      std::ranges::find_if(url, [](const Piece& p) { return p.text.find('#') != std::string::npos; });
  if (piece == url.end()) return;
  piece->text.resize(piece->text.find('#'));
  url.erase(piece + 1, url.end());
}

Result<Pieces> with_arguments_as_query(Pieces url, const Template& source, const Json& arguments,
                                       const Scope& scope) {
  if (!arguments.is_object()) {
    return Error{errors::kExpression,
                 fmt::format("the arguments are {}, but a query needs a map", json_kind(arguments))};
  }
  std::set<std::string> read;
  for (const Reference& reference : source.references()) {
    if (reference.path.size() > 1 && reference.path[0] == "args") read.insert(reference.path[1]);
  }
  drop_url_fragment(url);
  const std::set<std::string> fixed = query_names_in(url);
  JsonObject fields;
  for (const auto& member : arguments.get_object()) {
    if (read.contains(std::string(member.key()))) continue;
    // Most servers take the last of two values, which would let a model overrule the file.
    if (fixed.contains(percent_encode(member.key()))) {
      return Error{errors::kExpression, fmt::format("the URL sets \"{}\" itself; leave that argument out",
                                                    abbreviate(member.key(), 60))};
    }
    fields.insert(member);
  }
  PERDURE_ASSIGN(const RenderedPayload query,
                 render_payload(Json(std::move(fields)), PayloadFormat::kForm, scope));
  if (query.pieces.empty()) return url;
  PieceWriter writer(scope);
  PERDURE_TRY(writer.write(url));
  if (fixed.empty()) {
    PERDURE_TRY(writer.write("?"));
  } else if (!url.back().text.ends_with('?') && !url.back().text.ends_with('&')) {
    PERDURE_TRY(writer.write("&"));
  }
  PERDURE_TRY(writer.write(query.pieces));
  return writer.take();
}

PayloadFormat format_for_content_type(const Pieces& header) {
  const std::string value = lowercase(show(header));
  const std::string_view type = trim(std::string_view(value).substr(0, value.find(';')));
  if (type.ends_with("json")) return PayloadFormat::kJson;
  return type == "application/x-www-form-urlencoded" ? PayloadFormat::kForm : PayloadFormat::kByValue;
}

template <class Source>
Result<void> attach_request_body(HttpTarget& target, const Source& source, const Scope& scope) {
  const auto own_type = std::ranges::find_if(
      target.headers, [](const NamedPieces& header) { return lowercase(header.name) == "content-type"; });
  const bool typed = own_type != target.headers.end();
  const PayloadFormat format = typed ? format_for_content_type(own_type->value) : PayloadFormat::kByValue;
  PERDURE_ASSIGN(RenderedPayload body, render_payload(source, format, scope));
  if (!typed) {
    target.headers.push_back(
        {"Content-Type",
         {{PieceKind::kText, body.is_text ? "text/plain; charset=utf-8" : "application/json"}}});
  }
  target.body = std::move(body.pieces);
  return {};
}

Result<Target> render_request(const HttpDef& definition, const Scope& scope, const Json* arguments) {
  HttpTarget target{.method = definition.method, .success_status = definition.success_status};
  PERDURE_ASSIGN(target.url, render_url(definition.url, scope));
  PERDURE_ASSIGN(target.headers, render_headers(definition.headers, scope));
  const bool takes_query = target.method == "GET" || target.method == "HEAD" || target.method == "DELETE";
  if (definition.body) {
    PERDURE_TRY(attach_request_body(target, *definition.body, scope));
  } else if (arguments != nullptr && takes_query) {
    PERDURE_ASSIGN(target.url, with_arguments_as_query(target.url, definition.url, *arguments, scope));
  } else if (arguments != nullptr) {
    PERDURE_TRY(attach_request_body(target, *arguments, scope));
  }
  return Target(std::move(target));
}

void show_named_pieces(JsonObject& shown, std::string_view key, const std::vector<NamedPieces>& all) {
  if (all.empty()) return;
  JsonObject& map = shown[key].emplace_object();
  for (const NamedPieces& named : all) map[named.name] = show(named.value);
}

}  // namespace

Result<Target> render_target(const TargetDef& definition, const Scope& scope, const Json* arguments) {
  if (const auto* process = std::get_if<ProcessDef>(&definition))
    return render_process(*process, scope, arguments);
  if (const auto* code = std::get_if<CodeDef>(&definition))
    return Target(CodeTarget{code->name, to_json(*arguments)});
  return render_request(std::get<HttpDef>(definition), scope, arguments);
}

Result<Pieces> render_url(const Template& url, const Scope& scope) {
  PieceWriter writer(scope);
  UrlPathGuard guard;
  for (const Template::Part& part : url.parts) {
    const bool leads = &part == &url.parts.front();
    if (const auto* secret = std::get_if<SecretName>(&part)) {
      writer.write(*secret, leads ? PieceEncoding::kPlain : PieceEncoding::kUrl);
      guard.add_literal(secret->name);
      continue;
    }
    const auto* expression = std::get_if<Expression>(&part);
    PERDURE_ASSIGN(std::string text, expression != nullptr
                                         ? text_for_url(*expression, scope)
                                         : Result<std::string>(std::get<std::string>(part)));
    if (expression == nullptr || leads) {
      guard.add_literal(text);
    } else {
      text = percent_encode(text);
      guard.add_data(text);
    }
    PERDURE_TRY(writer.write(text));
  }
  Pieces pieces = writer.take();
  const auto refuse = [&](std::string_view why) {
    return Error{errors::kExpression,
                 fmt::format("the URL {} {}", to_json(Json(abbreviate(show(pieces), 200))), why)};
  };
  if (guard.climbs())
    return refuse(R"(would name another resource: a value in its path cannot be "." or "..")");
  if (pieces_hold_any(pieces, "\r\n\0"sv))
    return refuse("holds a line break or NUL; remove it, as with trim()");
  return pieces;
}

Result<std::vector<NamedPieces>> render_headers(const NamedTemplates& headers, const Scope& scope) {
  std::vector<NamedPieces> rendered;
  PieceWriter writer(scope);
  for (const auto& [name, value] : headers) {
    PERDURE_TRY(writer.write(value, PieceEncoding::kPlain));
    rendered.push_back({name, writer.take()});
    if (pieces_hold_any(rendered.back().value, "\r\n\0"sv)) {
      return Error{errors::kExpression,
                   fmt::format("the header {} holds a line break or NUL; remove it, as with "
                               "trim(), or send the value in the body",
                               name)};
    }
  }
  return rendered;
}

std::string show(const Pieces& pieces) {
  std::string text;
  for (const Piece& piece : pieces) {
    text += piece.kind == PieceKind::kText ? piece.text : "{{ secrets." + piece.text + " }}";
  }
  return text;
}

Json show(const Target& target) {
  JsonObject shown;
  if (const auto* process = std::get_if<ProcessTarget>(&target)) {
    JsonArray& command = shown["command"].emplace_array();
    for (const Pieces& word : process->argv) command.emplace_back(show(word));
    show_named_pieces(shown, "env", process->env);
    if (!process->input.empty()) shown["stdin"] = show(process->input);
    return shown;
  }
  if (const auto* code = std::get_if<CodeTarget>(&target))
    return JsonObject{{"function", code->name}, {"input", code->input}};
  const auto& request = std::get<HttpTarget>(target);
  shown["method"] = request.method;
  shown["url"] = show(request.url);
  show_named_pieces(shown, "headers", request.headers);
  if (request.body && !request.body->empty()) shown["body"] = show(*request.body);
  return shown;
}

}  // namespace perdure
