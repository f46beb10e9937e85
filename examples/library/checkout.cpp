// An agent charges a card, then needs a person's approval to ship. Each command is a process of its own, and
// the card is charged once. The tools stand in for real services by appending to charges.log and
// shipments.log.
//
//   cmake -S . -B build && cmake --build build
//   build/checkout start order-17                  # charges, pauses, and exits with 3
//   build/checkout approve order-17 order-17-i1    # ships
//
// Or `perdure approve order-17-i1`, and then `build/checkout resume order-17`. To give the money back
// instead, in refunds.log, run `perdure cancel order-17 --undo` before that.

#include <cstdlib>
#include <fstream>
#include <iostream>
#include <map>
#include <perdure/perdure.hpp>

namespace {

perdure::ToolOutput append_to(const std::string& file, const perdure::ToolCall& call) {
  std::ofstream log(file, std::ios::app);
  if (!log) return perdure::ToolOutput::error("cannot open " + file);  // Certainly nothing happened.
  log.exceptions(std::ios::badbit);                                    // From here on, something may have.
  log << call.idempotency_key << ' ' << call.arguments << std::endl;
  return "done";
}

// A model that needs no API key.
perdure::ModelAnswer next_step(const perdure::ModelRequest& request) {
  const perdure::Item& last = request.items.back();
  if (last.is_error) return {.text = "The order was not shipped: " + last.text};
  if (last.name == "ship_order") return {.text = "The order is paid for and on its way."};
  if (last.name == "charge_card") return {.calls = {{"ship_order", R"({"address": "12 Harbour Road"})"}}};
  return {.calls = {{"charge_card", R"({"amount": 850})"}}};
}

// With MODEL_URL and MODEL_NAME set, a real model does the work.
perdure::Model choose_model() {
  const char* url = std::getenv("MODEL_URL");
  const char* name = std::getenv("MODEL_NAME");
  if (url == nullptr || name == nullptr) return {.function = next_step};
  return {.api = "openai-chat",
          .name = name,
          .base_url = url,
          .api_key_env = std::getenv("MODEL_API_KEY") != nullptr ? "MODEL_API_KEY" : ""};
}

perdure::Agent checkout_agent() {
  const perdure::Tool charge{
      .name = "charge_card",
      .description = "Charge the customer's card.",
      .parameters =
          R"({"type": "object", "properties": {"amount": {"type": "number"}}, "required": ["amount"]})",
      .function = [](const perdure::ToolCall& call) { return append_to("charges.log", call); },
      .undo = {.function = [](const perdure::PastCall& call) {
        return append_to("refunds.log", {call.arguments, call.idempotency_key, call.run_id});
      }}};
  const perdure::Tool ship{
      .name = "ship_order",
      .description = "Ship the order.",
      .parameters =
          R"({"type": "object", "properties": {"address": {"type": "string"}}, "required": ["address"]})",
      .approval = perdure::Approval::always("a parcel cannot be called back"),
      .function = [](const perdure::ToolCall& call) { return append_to("shipments.log", call); }};
  return {.name = "checkout",
          .instructions = "Charge the card. When that has succeeded, ship the order.",
          .model = choose_model(),
          .tools = {charge, ship}};
}

int report(const perdure::Error& error) {
  std::cerr << error.type << ": " << error.message << '\n';
  return 1;
}

int report(const perdure::Result<perdure::RunResult>& result) {
  if (!result) return report(result.error());
  if (result->error) return report(*result->error);
  if (result->output) std::cout << *result->output << '\n';
  for (const perdure::Pending& pending : result->pending)
    std::cout << pending.id << " waits: " << pending.name << ' ' << pending.arguments << ": "
              << pending.reason << '\n';
  return result->status == perdure::Status::kCompleted ? 0 : 3;
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, std::optional<perdure::Decision>> commands{
      {"start", std::nullopt},
      {"resume", std::nullopt},
      {"approve", perdure::Decision::approve()},
      {"reject", perdure::Decision::reject("the address is wrong")},
      {"ran", perdure::Decision::ran("done")},
      {"not-ran", perdure::Decision::not_ran()}};
  const auto command = argc == 3 || argc == 4 ? commands.find(argv[1]) : commands.end();
  if (command == commands.end()) {
    std::cerr << "Usage: checkout start|resume|approve|reject|ran|not-ran RUN_ID [QUESTION_ID]\n";
    return 2;
  }
  const char* shared_store = std::getenv("PERDURE_STORE");  // A postgresql:// URL.
  const auto store = perdure::Store::open(shared_store != nullptr ? shared_store : ".perdure");
  if (!store) return report(store.error());
  const perdure::Agent agent = checkout_agent();
  if (command->first == "start")
    return report(perdure::run(agent, "One bicycle at 850, to 12 Harbour Road.", *store, argv[2]));
  std::optional<perdure::Decision> decision = command->second;
  if (decision && argc == 4) decision->id = argv[3];
  return report(perdure::resume(argv[2], *store, agent, decision));
}
