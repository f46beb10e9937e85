#include "tests/simulation/owners/receivers.hpp"

#include <algorithm>

#include "engine/calls/render.hpp"
#include "tests/simulation/error_reply.hpp"

namespace perdure {
namespace {

Guarantee guarding(std::string_view effect) {
  return effect.starts_with("refund") ? Guarantee::kKey : Guarantee::kOnce;
}

}  // namespace

bool ToolReceivers::is_on_its_way(const std::string& effect) const {
  return std::ranges::any_of(calls,
                             [&](const Call& call) { return call.is_on_its_way && call.effect == effect; });
}

ToolReceivers::Call& ToolReceivers::receive(MemberId sender, const ToolCall& call) {
  const auto& argv = std::get<ProcessTarget>(call.target).argv;
  const std::string effect = fmt::format("{} {}", show(argv.at(0)), show(argv.at(1)));
  chronicle.tell("tool   <- {} of {}, from member {}", effect, call.run_id, sender);
  chronicle.count("a call of " + show(argv[0]));
  if (!database.is_member(sender))
    chronicle.violate(Guarantee::kStop, "member {} sent {} without a lease", sender, effect);
  if (is_on_its_way(effect))
    chronicle.violate(guarding(effect), "{} was sent while an earlier one could still arrive", effect);
  if (effect.starts_with("ship") && !approved_runs.contains(call.run_id))
    chronicle.violate(Guarantee::kApproval, "{} was sent without an approval", effect);
  Call& received = calls.emplace_back(Call{sender, call.run_id, effect});

  std::size_t in_pool = 0;
  std::set<std::string_view> runs;
  for (const Call& each : calls) {
    if (!each.is_awaited || !database.is_member(each.sender) || each.effect.starts_with("report")) continue;
    in_pool += each.effect.starts_with("pack") ? 0 : 1;
    runs.insert(each.run_id);
  }
  if (in_pool == kSimulatedPool) chronicle.count("a full pool");
  if (in_pool > kSimulatedPool || runs.size() > kSimulatedActiveRuns)
    chronicle.violate(Guarantee::kLimit, "{} calls of the pool and {} runs are under way", in_pool,
                      runs.size());
  return received;
}

void ToolReceivers::act(Call& call) {
  call.is_on_its_way = false;
  chronicle.tell("tool      {} acts", call.effect);
  if (!database.is_member(call.sender)) chronicle.count("a call that arrived after its sender's lease");
  // People here reject every request that shows an earlier call, but they do retry failed tasks.
  const unsigned asked_for =
      call.effect.starts_with("pack") ? std::min(failed[call.effect], retried_runs[call.run_id]) : 0;
  if (asked_for > 0) chronicle.count("a failed once task sent again by a person");
  if (++acted[call.effect] > 1 + asked_for && !misjudged.contains(call.effect))
    chronicle.violate(guarding(call.effect), "{} acted twice", call.effect);
}

Operators::CallId OwnerOperators::call(ToolCall call, LogSink /*log*/, std::function<void(ToolReply)> done) {
  using namespace std::chrono_literals;
  Dice& dice = receivers_.database.dice;
  const auto& argv = std::get<ProcessTarget>(call.target).argv;
  if (show(argv.at(0)) == "tell") {
    const bool arrives = dice.percent(85);
    if (arrives) receivers_.notified.insert(show(argv.at(1)));
    return start(dice.up_to(1s), [done = std::move(done), arrives](bool) {
      done({arrives ? Delivery::kSucceeded : Delivery::kNotSent, "", cut_off()});
    });
  }
  ToolReceivers::Call& sent = receivers_.receive(member_, call);
  const Duration takes = dice.up_to(dice.one_of<Duration>({10ms, 1s, 1s, 8s, kSimulatedToolTimeout - 1s}));
  const bool is_lost = dice.percent(8);
  std::optional<ErrorReply> error;
  if (!is_lost && dice.percent(20))
    error = draw_error_reply(dice, dice.one_of({Protocol::kCommand, Protocol::kHttp, Protocol::kMcp}));
  const bool acts = error ? error->heard != Heard::kProof && dice.percent(60) : !is_lost;
  receivers_.database.clock.at(loop().now() + takes, [&receivers = receivers_, &sent, acts, error] {
    sent.is_on_its_way = false;
    if (acts) receivers.act(sent);
    if (!error) return;
    receivers.chronicle.tell("tool   -> {}: {}", sent.effect, error->text);
    if (acts) receivers.chronicle.count("a call that acted and gave an error");
    if (acts && error->is_tools_own()) ++receivers.failed[sent.effect];
  });
  return start(takes + 1ms, [done = std::move(done), &sent, is_lost, error](bool killed) {
    sent.is_awaited = false;
    if (error && !killed) return done(error->reply());
    done({killed || is_lost ? Delivery::kUnknown : Delivery::kSucceeded, "done", cut_off()});
  });
}

}  // namespace perdure
