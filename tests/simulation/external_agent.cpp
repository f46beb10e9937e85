// A program with an agent loop of its own, as one that uses an agent framework has.

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "tests/simulation/external_process.hpp"
#include "tests/simulation/fickle_model.hpp"

namespace perdure {
namespace {

// When a program begins each call of an answer.
enum class Pacing : std::uint8_t {
  kAfterEffects,  // Once the effects before it have ended, as the Python package does.
  kAfterVerdict,  // Once the call before it has had a verdict, so that the engine must hold it back.
};

class ExternalConversation {
 public:
  // It gets the final answer's step and text, or null if the conversation could not go on.
  using OnEnd = std::function<void(const Json& step, const std::string* text)>;

  // `parent` is the step of an inner agent, or null.
  ExternalConversation(ExternalProcess& process, Pacing pacing, const AgentPlan& agent, std::string prompt,
                       Json parent, OnEnd on_end)
      : process_(process),
        pacing_(pacing),
        agent_(agent),
        parent_(std::move(parent)),
        on_end_(std::move(on_end)) {
    static const Json kAnyObject = JsonObject{{"type", "object"}};
    transcript_.instructions = fmt::format("{}_{}", agent.name, agent.wording);
    transcript_.prompt = std::move(prompt);
    if (agent.is_typed && parent_.is_null()) transcript_.output_schema = &kAnyObject;
    for (const std::size_t tool : agent.tools) transcript_.tools.push_back({process.code.tools[tool].name()});
    for (const std::size_t inner : agent.inner)
      transcript_.tools.push_back({process.code.agents[inner].name});
  }

  void ask_model() {
    const Utterance asked = read_request(transcript_);
    JsonObject intent{{"kind", "model"}, {"name", "main"}, {"agent", agent_.name}};
    intent["request"] = JsonObject{{"setting", asked.setting}, {"history", history_}};
    if (!parent_.is_null()) intent["parent"] = parent_;
    process_.ask_model(transcript_, std::move(intent), [this, asked](const Json& reply) {
      if (json_text(reply, "outcome") == "succeeded") return take_answer(asked, reply);
      const bool tries_again = json_text(reply, "verdict") == "replay" && process_.stage.dice.percent(50);
      if (tries_again) return ask_model();
      on_end_(parent_, nullptr);
    });
  }

 private:
  enum class Progress : std::uint8_t { kUnbegun, kBegun, kHasVerdict, kEnded };
  struct Call {
    const ToolPlan* tool = nullptr;  // Null for an inner agent.
    std::string name;
    Json arguments;
    Progress progress = Progress::kUnbegun;
    std::optional<ToolResult> result;
    bool has_raised = false;  // In a way that the engine may not know of.

    bool acts() const { return tool != nullptr && tool->effect != ToolEffect::kRead; }
    bool lacks_key() const {
      return tool != nullptr && tool->keyed && json_member(arguments, "order") == nullptr;
    }
  };

  void take_answer(const Utterance& asked, const Json& reply) {
    parent_ = reply.at("step");
    const Json recorded = *parse_json(json_text(reply, "result"));
    Answer answer{.text = std::string(json_text(recorded, "text"))};
    process_.stage.checker.answers.on_answer_given(asked, answer.text);
    calls_.clear();
    for (const Json& call : recorded.at("calls").as_array()) {
      const std::string name(json_text(call, "tool"));
      answer.calls.push_back({"call", name, std::string(json_text(call, "arguments"))});
      calls_.push_back({process_.code.tool(name), name, *parse_json(answer.calls.back().arguments)});
    }
    if (calls_.empty()) return on_end_(parent_, &answer.text);
    history_ += answer.text;
    answer_ = std::make_shared<const Answer>(std::move(answer));
    if (calls_.size() == 1 || (pacing_ == Pacing::kAfterVerdict && process_.stage.dice.percent(50)))
      return begin_calls();
    ask_about_calls();
  }

  void ask_about_calls() {
    JsonObject body;
    JsonArray& intents = body["calls"].emplace_array();
    for (std::size_t i = 0; i < calls_.size(); ++i) {
      if (calls_[i].tool != nullptr && !calls_[i].lacks_key()) intents.emplace_back(intent_for(i));
    }
    process_.stage.chronicle.count("external: an answer's calls asked about together");
    process_.request_patiently("/ask", std::move(body), [this](const Json& reply) {
      if (json_text(reply, "verdict") == "wait" && !reply.at("error").is_null())
        return on_end_(parent_, nullptr);
      begin_calls();
    });
  }

  JsonObject intent_for(std::size_t index) const {
    const Call& call = calls_[index];
    JsonObject intent;
    if (call.tool == nullptr) {
      intent = {{"kind", "agent"}, {"name", call.name}};
    } else if (call.lacks_key()) {
      intent = {{"name", call.tool->program}, {"repeat", "allow"}, {"parallel", true}};
    } else {
      intent = tool_intent(*call.tool, call.arguments);
    }
    intent["arguments"] = call.arguments;
    intent["agent"] = agent_.name;
    intent["parent"] = parent_;
    intent["call"] = index + 1;
    return intent;
  }

  // The first earlier call that this one waits for, or that has raised. Null if it may begin.
  const Call* blocker_of(std::size_t index) const {
    const Call& call = calls_[index];
    if (pacing_ == Pacing::kAfterVerdict)
      return index > 0 && calls_[index - 1].progress < Progress::kHasVerdict ? &calls_[index - 1] : nullptr;
    if (call.acts() && call.tool->is_parallel) return nullptr;
    for (std::size_t i = 0; i < index; ++i) {
      const Call& earlier = calls_[i];
      const bool comes_first = earlier.acts() || (earlier.tool == nullptr && call.acts());
      if (comes_first && (earlier.progress != Progress::kEnded || earlier.has_raised)) return &earlier;
    }
    return nullptr;
  }

  void begin_calls() {
    for (std::size_t i = 0; i < calls_.size(); ++i) {
      if (calls_[i].progress != Progress::kUnbegun) continue;
      const Call* blocker = blocker_of(i);
      if (blocker == nullptr) {
        begin_call(i);
      } else if (blocker->has_raised) {
        calls_[i].progress = Progress::kEnded;
        calls_[i].has_raised = true;
      }
    }
  }

  void begin_call(std::size_t index) {
    Call& call = calls_[index];
    call.progress = Progress::kBegun;
    if (call.tool == nullptr) return run_agent(index);
    if (call.lacks_key()) return note_refusal(index);
    process_.call_tool(
        *call.tool, intent_for(index), [this, index] { note_verdict(index); },
        [this, index](const Json& reply) {
          end_call(index, result_in(reply), json_text(reply, "verdict") == "wait");
        });
  }

  // The tool's key cannot be made. The engine is told, so that the effects after it do not run.
  void note_refusal(std::size_t index) {
    static const std::string kRefusal = R"({"error":"invalid_arguments"})";
    const auto end = [this, index](const Json& reply) {
      if (json_text(reply, "verdict") == "wait") return end_call(index, std::nullopt, true);
      end_call(index, ToolResult{kRefusal, true});
    };
    process_.request_patiently("", intent_for(index), [this, end](const Json& reply) {
      if (json_text(reply, "verdict") != "go") return end(reply);
      JsonObject ending{{"outcome", "errored"}, {"result", kRefusal}};
      ending["saw"].emplace_array().emplace_back(JsonObject{{"no_effect", true}});
      process_.finish(reply, std::move(ending), end);
    });
  }

  void run_agent(std::size_t index) {
    process_.request("", intent_for(index), [this, index](const Json& go) {
      if (json_text(go, "verdict") != "go") return end_call(index, std::nullopt);
      process_.stage.chronicle.count("external: an inner agent");
      const auto finish = [this, index, go](const Json& /*step*/, const std::string* text) {
        const auto result = text != nullptr ? std::optional(ToolResult{*text}) : std::nullopt;
        process_.finish(go, {{"outcome", result ? "succeeded" : "failed"}},
                        [this, index, result](const Json& /*reply*/) { end_call(index, result); });
      };
      const Call& call = calls_[index];
      inner_.push_back(std::make_unique<ExternalConversation>(
          process_, pacing_, *process_.code.agent(call.name), std::string(json_text(call.arguments, "input")),
          go.at("step"), finish));
      inner_.back()->ask_model();
      note_verdict(index);
    });
  }

  void note_verdict(std::size_t index) {
    if (calls_[index].progress != Progress::kBegun) return;
    calls_[index].progress = Progress::kHasVerdict;
    begin_calls();
  }

  void end_call(std::size_t index, std::optional<ToolResult> result, bool was_told_to_wait = false) {
    Call& call = calls_[index];
    call.progress = Progress::kEnded;
    call.has_raised = !result && !was_told_to_wait;
    call.result = std::move(result);
    begin_calls();
    if (std::ranges::any_of(calls_, [](const Call& each) { return each.progress != Progress::kEnded; }))
      return;
    Turn turn{answer_};
    for (const Call& each : calls_) {
      if (!each.result) return on_end_(parent_, nullptr);
      history_.append("|").append(each.result->content.text());
      turn.results.push_back(std::make_shared<const ToolResult>(*each.result));
    }
    transcript_.turns.push_back(std::move(turn));
    ask_model();
  }

  ExternalProcess& process_;
  const Pacing pacing_;
  const AgentPlan& agent_;
  Json parent_;  // Of the next step.
  OnEnd on_end_;
  Transcript transcript_;
  std::string history_;
  std::shared_ptr<const Answer> answer_;
  std::vector<Call> calls_;  // Of that answer.
  std::vector<std::unique_ptr<ExternalConversation>> inner_;
};

class AgentProgram final : public ExternalProgram {
 public:
  AgentProgram(ExternalProcess& process, const AgentPlan& agent, std::string prompt)
      : process_(process),
        is_typed_(agent.is_typed),
        conversation_(process, process.stage.dice.one_of({Pacing::kAfterEffects, Pacing::kAfterVerdict}),
                      agent, std::move(prompt), Json(),
                      [this](const Json& step, const std::string* text) { conclude(step, text); }) {}

  void start() override { conversation_.ask_model(); }

 private:
  void conclude(const Json& step, const std::string* text) {
    if (text == nullptr) return process_.exit(std::nullopt);
    if (!is_typed_ || parse_json(*text)) return process_.exit(*text);
    process_.stage.chronicle.count("external: a fault reported");
    JsonObject fault{{"type", "InvalidOutput"}, {"message", "it is not JSON"}, {"retryable", true}};
    fault["answer"] = step;
    process_.request("/fault", std::move(fault),
                     [this](const Json& /*reply*/) { process_.exit(std::nullopt); });
  }

  ExternalProcess& process_;
  const bool is_typed_;
  ExternalConversation conversation_;
};

}  // namespace

std::unique_ptr<ExternalProgram> make_agent_program(ExternalProcess& process, const AgentPlan& agent,
                                                    std::string prompt) {
  return std::make_unique<AgentProgram>(process, agent, std::move(prompt));
}

}  // namespace perdure
