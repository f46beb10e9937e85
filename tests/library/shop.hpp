#pragma once

// A shop whose tools and model count what reaches them. These tests see the installed headers alone.

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <perdure/perdure.hpp>

namespace perdure::v1 {

using Texts = std::vector<std::string>;

inline testing::AssertionResult mentions(const std::string& text, const std::string& part) {
  if (text.find(part) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << '"' << part << "\" is not in: " << text;
}

template <class T>
T must(Result<T> result) {
  if (!result) throw std::runtime_error(result.error().type + ": " + result.error().message);
  return *std::move(result);
}

template <class T>
testing::AssertionResult refused(const Result<T>& result, const std::string& type, const std::string& part) {
  if (result) return testing::AssertionFailure() << "it was not refused";
  if (result.error().type == type) return mentions(result.error().message, part);
  return testing::AssertionFailure() << result.error().type << ": " << result.error().message;
}

inline ModelAnswer calls(std::string tool, std::string arguments = "{}") {
  return {.calls = {{std::move(tool), std::move(arguments)}}};
}
inline ModelAnswer says(std::string text) { return {.text = std::move(text)}; }

// One line for each item.
inline Texts outline(const std::vector<Item>& items) {
  Texts lines;
  for (const Item& item : items) {
    switch (item.kind) {
      case Item::Kind::kUser: lines.push_back("user: " + item.text); break;
      case Item::Kind::kAssistant: lines.push_back("assistant: " + item.text); break;
      case Item::Kind::kCall: lines.push_back("call " + item.name); break;
      case Item::Kind::kResult: lines.push_back("result: " + item.text); break;
      case Item::Kind::kApproval:
        lines.push_back((item.approved ? "approved " : "rejected ") + item.name + ": " + item.text);
    }
  }
  return lines;
}

class Shop : public testing::Test {
 public:
  Tool tool(const std::string& name, Approval approval = {}) {
    return {.name = name,
            .parameters = R"({"type": "object", "properties": {"amount": {"type": "number"}}})",
            .approval = std::move(approval),
            .function = [this, name](const ToolCall& call) {
              received[name].push_back(call.arguments);
              return name + " done";
            }};
  }

  // It answers by the turn that the conversation has reached, so asking again gets the same answer.
  Model script(const std::vector<ModelAnswer>& answers) {
    return {.function = [this, answers](const ModelRequest& request) {
      requests.push_back(request);
      std::size_t turn = 0;
      bool in_answer = false;
      for (const Item& item : request.items) {
        const bool is_answer = item.kind == Item::Kind::kAssistant || item.kind == Item::Kind::kCall;
        if (is_answer && !in_answer) ++turn;
        in_answer = is_answer;
      }
      return answers.at(turn);
    }};
  }

  // It charges, and then ships.
  Agent checkout(Approval shipping = Approval::always()) {
    return {.name = "checkout",
            .instructions = "Sell.",
            .model = script(
                {calls("charge", R"({"amount": 850})"), calls("ship", R"({"amount": 2})"), says("Sold.")}),
            .tools = {tool("charge"), tool("ship", std::move(shipping))}};
  }

  std::size_t count(const std::string& name) { return received[name].size(); }

  std::map<std::string, Texts> received;
  std::vector<ModelRequest> requests;
};

class ShopWithFolder : public Shop {
 public:
  ShopWithFolder() { EXPECT_NE(::mkdtemp(folder.data()), nullptr); }
  ShopWithFolder(const ShopWithFolder&) = delete;
  ShopWithFolder& operator=(const ShopWithFolder&) = delete;
  ~ShopWithFolder() override { std::filesystem::remove_all(folder); }

  std::string folder = testing::TempDir() + "perdure-library-XXXXXX";
};

// Runs each test on both stores.
class ShopWithStore : public ShopWithFolder, public testing::WithParamInterface<std::string> {
 public:
  const Store& store() {
    if (!store_) store_ = must(GetParam() == "rocksdb" ? Store::open(folder) : Store::in_memory());
    return *store_;
  }

  // Leaves nothing in memory, where the store allows that.
  void reopen() {
    if (GetParam() == "rocksdb") store_.reset();
  }

  RunResult start(const Agent& agent, const Input& input = "Buy.") {
    return must(run(agent, input, store(), "r1"));
  }

  RunResult go_on(const Agent& agent, const std::optional<Decision>& decision) {
    reopen();
    return must(resume("r1", store(), agent, decision));
  }

 private:
  std::optional<Store> store_;
};

#define PERDURE_ON_BOTH_STORES(suite)                                           \
  INSTANTIATE_TEST_SUITE_P(Stores, suite, testing::Values("memory", "rocksdb"), \
                           [](const auto& each) { return each.param; })

}  // namespace perdure::v1
