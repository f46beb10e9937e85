#include "engine/calls/render.hpp"

#include <gtest/gtest.h>

#include "tests/engine/expression_scope.hpp"

namespace perdure {
namespace {

const ObjectScope& render_scope() {
  static const ObjectScope scope(json_of(R"x({
    "args": {"id": "a/b?c", "tags": ["x y", 2], "skip": null, "filter": {"a": 1}},
    "base": "http://127.0.0.1:1/v1", "dot": ".", "empty": "", "nul": "a\u0000b", "line": "a\r\nX: y",
    "words": "a b; $(c)", "quote": "\", \"admin\": \"1\n"})x"));
  return scope;
}

Template render_source(std::string_view source) { return *Template::parse(source); }

// With each secret as <KIND NAME>, or the error's message.
std::string marked_pieces(const Result<Pieces>& pieces) {
  if (!pieces) return pieces.error().message;
  std::string text;
  for (const Piece& piece : *pieces) {
    text += piece.kind == PieceKind::kText ? piece.text
                                           : "<" + std::string(name_of(piece.kind)) + " " + piece.text + ">";
  }
  return text;
}

Result<HttpTarget> rendered_request(const HttpDef& definition, const Json* arguments = nullptr) {
  PERDURE_ASSIGN(const Target target, render_target(definition, render_scope(), arguments));
  return std::get<HttpTarget>(target);
}

// The Content-Type and the body, or the error's message.
std::string rendered_body(const Json& body, std::string_view content_type = "") {
  HttpDef definition{"POST", render_source("{{ base }}"), {}, value_template_from(body)};
  if (!content_type.empty()) definition.headers.emplace_back("content-type", render_source(content_type));
  const auto request = rendered_request(definition);
  if (!request) return request.error().message;
  EXPECT_EQ(request->headers.size(), 1U);
  return (content_type.empty() ? show(request->headers[0].value) + " " : "") + marked_pieces(*request->body);
}

TEST(Rendering, ATemplateFillsOneArgument) {
  const ProcessDef process{
      {render_source("echo"), render_source("-m={{ words }}!"), render_source("{{ empty }}")},
      {{"TOKEN", render_source("t {{ secrets.KEY }}")}}};
  const Json arguments = json_of(R"({"b": 1, "a": "{{ dot }}"})");
  const Target target = *render_target(process, render_scope(), &arguments);
  EXPECT_EQ(std::get<ProcessTarget>(target).argv[1], (Pieces{{PieceKind::kText, "-m=a b; $(c)!"}}));
  EXPECT_EQ(marked_pieces(std::get<ProcessTarget>(target).env[0].value), "t <secret KEY>");
  EXPECT_EQ(to_json(show(target)),
            R"({"command":["echo","-m=a b; $(c)!",""],"env":{"TOKEN":"t {{ secrets.KEY }}"},)"
            R"("stdin":"{\"b\":1,\"a\":\"{{ dot }}\"}"})");
}

TEST(Rendering, OnlyStandardInputTakesNul) {
  const Template nul = render_source("{{ nul }}");
  const auto render = [](const ProcessDef& process) {
    return render_target(process, render_scope(), nullptr);
  };
  EXPECT_TRUE(contains(render({{render_source("cat"), nul}}).error().message, "command[1] holds a NUL"));
  EXPECT_TRUE(contains(render({{}, {{"X", nul}}}).error().message, "X holds a NUL"));
  EXPECT_EQ(show(std::get<ProcessTarget>(*render({{}, {}, ValueTemplate{nul}})).input),
            std::string("a\0b", 3));
}

TEST(Rendering, DataCannotChangeAUrl) {
  for (const auto& [source, url] :
       TextCases{{"{{ base }}/{{ args.id }}?q={{ words }}",
                  "http://127.0.0.1:1/v1/a%2Fb%3Fc?q=a%20b%3B%20%24%28c%29"},
                 {"{{ secrets.A }}/{{ secrets.B }}", "<secret A>/<secret_in_url B>"},
                 {"/../a{{ dot }}/{{ 1 }}?p=/{{ dot }}", "/../a./1?p=/."},
                 {"/{{ '%2e' }}", "/%252e"}}) {
    EXPECT_EQ(marked_pieces(render_url(render_source(source), render_scope())), url);
  }
  for (const auto& [source, fault] : TextCases{{"/a/{{ dot }}", "another resource"},
                                               {"/{{ dot }}{{ dot }}/b", "another resource"},
                                               {"/%2E{{ dot }}?a", "another resource"},
                                               {"/..{{ empty }}/", "another resource"},
                                               {"/{{ args.skip }}", "args.skip is null"},
                                               {"/{{ args.tags }}", "a list"},
                                               {"{{ args.filter }}", "a map"},
                                               {"{{ line }}", "line break"}}) {
    EXPECT_TRUE(contains(render_url(render_source(source), render_scope()).error().message, fault));
  }
}

TEST(Rendering, DataCannotStartAHeader) {
  for (const char* source : {"{{ line }}", "{{ nul }}", "a\n", "a\r"}) {
    EXPECT_TRUE(
        contains(render_headers({{"X-A", render_source(source)}}, render_scope()).error().message, "X-A"));
  }
}

TEST(Rendering, ABodyIsTextOrJson) {
  EXPECT_EQ(rendered_body("{{ words }} {{ secrets.K }}"), "text/plain; charset=utf-8 a b; $(c) <secret K>");
  EXPECT_EQ(rendered_body("{{ words }}"), "text/plain; charset=utf-8 a b; $(c)");
  EXPECT_EQ(rendered_body("{{ args.tags }}"), R"(application/json ["x y",2])");
  EXPECT_EQ(rendered_body(json_of(R"({"a\"": ["{{ 1 }}", "\"{{ line }}", null], "k": "{{ secrets.K }}"})")),
            R"(application/json {"a\"":[1,"\"a\r\nX: y",null],"k":"<secret_in_json K>"})");
}

TEST(Rendering, DataCannotLeaveItsPlaceInHandWrittenJson) {
  for (const auto& [source, body] :
       TextCases{{R"({"a": "\"{{ quote }}"})", R"({"a": "\"\", \"admin\": \"1\n"})"},
                 {R"({"a": {{ words }}, "b": {{ args.tags }}})", R"x({"a": "a b; $(c)", "b": ["x y",2]})x"},
                 {R"([{{ json(dot) }}, "{{ secrets.K }}", {{ secrets.K }}])",
                  R"([".", "<secret_in_json K>", "<secret_in_json K>"])"},
                 {"{{ '[1]' }}\n", "[1]\n"}}) {
    EXPECT_EQ(rendered_body(Json(source), "Application/vnd.api+JSON; charset=utf-8"), body);
  }
  EXPECT_TRUE(contains(rendered_body(R"(["\{{ quote }}"])", "application/json"), "backslash"));
}

TEST(Rendering, AFormIsEncoded) {
  constexpr std::string_view kForm = "application/x-www-form-urlencoded";
  EXPECT_EQ(rendered_body(
                json_of(R"({"a b": "&{{ secrets.K }}", "t": "{{ args.tags }}", "l": [1, "{{ secrets.K }}"],
                                      "n": null, "m": {"a": "{{ 1 }}"}})"),
                kForm),
            "a%20b=%26<secret_in_url K>&t=x%20y&t=2&l=1&l=<secret_in_url K>&m=%7B%22a%22%3A1%7D");
  EXPECT_EQ(rendered_body("{{ args.filter }}", kForm), "a=1");
  EXPECT_EQ(rendered_body("a={{ args.id }}&b=1", kForm), "a=a%2Fb%3Fc&b=1");
}

TEST(Rendering, ArgumentsBecomeTheBodyOrTheQuery) {
  const Json* arguments = render_scope().root("args");
  EXPECT_EQ(
      to_json(show(*rendered_request({"POST", render_source("/a")}, json_member(*arguments, "filter")))),
      R"({"method":"POST","url":"/a","headers":{"Content-Type":"application/json"},"body":"{\"a\":1}"})");
  EXPECT_FALSE(rendered_request({"POST", render_source("/a")})->body);
  for (const char* method : {"GET", "HEAD", "DELETE"}) {
    const HttpTarget request = *rendered_request({method, render_source("/{{ args.id }}#top")}, arguments);
    EXPECT_EQ(request.url,
              (Pieces{{PieceKind::kText, "/a%2Fb%3Fc?tags=x%20y&tags=2&filter=%7B%22a%22%3A1%7D"}}));
    EXPECT_FALSE(request.body);
  }
  const Json one = json_of(R"({"a": 1})");
  EXPECT_EQ(marked_pieces(rendered_request({"GET", render_source("/?k={{ secrets.K }}")}, &one)->url),
            "/?k=<secret_in_url K>&a=1");
  EXPECT_TRUE(contains(rendered_request({"GET", render_source("/?b=1&a=2")}, &one).error().message,
                       "sets \"a\" itself"));
}

TEST(Rendering, PayloadsEndAtTheirSize) {
  const ObjectScope scope = scope_with_text(Limits::kPayloadBytes - 1);
  const auto render = [&](const char* input) {
    return render_target(ProcessDef{{render_source("cat")}, {}, value_template_from(input)}, scope, nullptr);
  };
  EXPECT_TRUE(render("{{ text }}x"));
  EXPECT_EQ(render("{{ text }}xx").error().type, errors::kPayloadTooLarge);
}

}  // namespace
}  // namespace perdure
