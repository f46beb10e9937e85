// The digests that release 0.1.0 computed. They are compared with stored ones, or were sent to receivers, so
// a change would make old runs pay for their answers again or repeat their effects. Never change a value
// here.

#include <gtest/gtest.h>

#include <memory>
#include <string>

#include "engine/replay/fingerprint.hpp"
#include "engine/replay/protocol.hpp"
#include "tests/support/values.hpp"

namespace perdure {
namespace {

std::string spelt_parts(const Fingerprint& fingerprint) {
  std::string text;
  for (const FingerprintPart& part : fingerprint)
    text.append(text.empty() ? "" : " ").append(part.name).append("=").append(part.digest);
  return text;
}

TEST(Format1Digests, OfArguments) {
  const auto of = [](std::string_view json) { return spelt_parts(fingerprint_of_arguments(json_of(json))); };
  EXPECT_EQ(of("{}"), "arguments=7489d17e7bff3728524c5fe750b15fbb");
  EXPECT_EQ(of(R"({"b": 85.0, "a": "x"})"), "arguments=1414caf1ee2f790af1b7d95eaae10f44");
  EXPECT_EQ(of(R"({"é": "\"\n\u0001", "z": [1.50, null, true]})"),
            "arguments=504829ed36635a4e9bfe1127228668c1");
  EXPECT_EQ(of(R"("{not json")"), "arguments=4c2dcf19c4a33b9552699bfadcc88850");
  // Format 1 masked a secret with bare stars.
  EXPECT_EQ(of(R"({"token": "***"})"), "arguments=f2b205cfb8aaf26c125fbddccdc5afe8");
  EXPECT_EQ(of(R"({"token": "***[masked:KEY]"})"), "arguments=f2b205cfb8aaf26c125fbddccdc5afe8");
}

TEST(Format1Digests, OfAConversation) {
  const ModelDef model;
  Transcript transcript{.model = &model,
                        .model_name = "m",
                        .settings = {{"temperature", 0.2}},
                        .instructions = "Be brief.",
                        .tools = {{"look", "Looks.", json_of(R"({"type": "object"})")}},
                        .prompt = "Say \"é\"\n"};
  const std::string opening =
      "model=e219bdab2b125b512e35bc29e1357f60 settings=855d38cb55654d8d4ec295b73be02ea0 "
      "instructions=c35841f58b479935ddebc51ed02a48d1 tools=25b6065537594a8cbb2e74cd16f9f795 "
      "prompt=b36118010a45a5c76e7de5e1fffe8790";
  EXPECT_EQ(model_digest(transcript), "e219bdab2b125b512e35bc29e1357f60");
  ConversationFingerprint conversation(transcript);
  EXPECT_EQ(spelt_parts(conversation.next()), opening);

  const auto answer = [](Answer given) { return std::make_shared<const Answer>(std::move(given)); };
  conversation.add(
      {answer({"Wait", {{"c1", "look", R"({"a": 1})"}, {"c2", "look", "{"}}, Json("not hashed")}),
       {std::make_shared<const ToolResult>(ToolResult{"found\t1"}),
        std::make_shared<const ToolResult>(ToolResult{"bad", true})}});
  EXPECT_EQ(spelt_parts(conversation.next()), "history=fb820f6fcbb1a911522febb7081829c7");
  conversation.add({.answer = answer({"Done"}), .follow_up = "Again."});
  EXPECT_EQ(spelt_parts(conversation.next()), "history=1cc747120d159f0266588aca95324a84");

  const Json schema = json_of(R"({"type": "string"})");
  transcript.output_schema = &schema;
  EXPECT_EQ(spelt_parts(ConversationFingerprint(transcript).next()),
            opening + " output schema=40af6727d8cd66c8fe1b83d5c859406c");
}

TEST(Format1Digests, OfOtherSteps) {
  EXPECT_EQ(spelt_parts(fingerprint_of_parts(json_of(R"({"model": "m", "history": [1]})").as_object())),
            "history=66ef571dfa9c1191da93037e52d81b40 model=3b11f6fc063f7a2363eda7bd0e81100a");
  EXPECT_EQ(spelt_parts(fingerprint_of_guardrail(json_of(R"(["no_cards", ""])"), "Refunded.")),
            "guardrail=252c94ec386862b16e2f57d2b132d03f text=50726b4a987bd83c85257264a03c2085");
  EXPECT_EQ(spelt_parts(fingerprint_of_generation(3)), "generation=78828c318a10f8e2330ec86e24b46e95");
}

TEST(Format1Digests, OfEndpoints) {
  const auto text = [](std::string_view source) { return *Template::parse(source); };
  EXPECT_EQ(endpoint_digest(ProcessDef{.argv = {text("pay"), text("--order={{ args.order }}")}}),
            "f3eb35a5633827fc837734ff82e84778");
  EXPECT_EQ(endpoint_digest(HttpDef{.method = "POST",
                                    .url = text("https://shop.example/{{ args.id }}?key={{ secrets.KEY }}")}),
            "7d81ee288bfccdda8e5b8ec7bc632dcf");
  EXPECT_EQ(endpoint_digest(CodeDef{"refund"}), "678dfe3406cc31d5a8bced103f7f5370");
  EXPECT_EQ(endpoint_digest(ProcessDef{.argv = {text("serve")}}, "refund"),
            "1908255f525dc0e234950e9aedb62b25");
}

TEST(Format1Digests, OfDestinations) {
  const auto text = [](std::string value) { return Pieces{{PieceKind::kText, std::move(value)}}; };
  const Pieces secret{{PieceKind::kSecret, "KEY"}};
  EXPECT_EQ(destination_digest(ProcessTarget{{text("pay"), text("17")}, {{"K", secret}}, text("{}")}),
            "27c330257ed7998f3a1394dedf581ac0");
  EXPECT_EQ(
      destination_digest(HttpTarget{"POST", text("https://shop.example/"), {{"A", text("b")}}, text("{}")}),
      "ff734b23cd1dbad14d08970105c83ddc");
  EXPECT_EQ(destination_digest(CodeTarget{"refund", "{}"}), "c7db3970cf17bcc7411bebef77682f13");
}

TEST(Format1Digests, OfIdempotencyKeys) {
  perdure::Run run("r1");
  run.origin.nonce = "4e72f81aa4d658af";
  const Task task{.number = 2};
  Step step{.number = 5};
  EXPECT_EQ(idempotency_key(run, task, step), "87db640e0a6eea6530f649b163cfb689");
  step.began.details = ToolStep{.continues = 3};
  EXPECT_EQ(idempotency_key(run, task, step), "63994cb1ae5d72b9c5330e310bac2666");
}

}  // namespace
}  // namespace perdure
