#include "tests/simulation/unreliable_disk.hpp"

#include "journal/memory/memory_store.hpp"

namespace perdure {
namespace {

Error disk_failure() { return {errors::kStore, "the disk failed"}; }

// Of a log, which nothing reads on the way.
void flip_bit(std::vector<Write>& writes) {
  for (Write& write : writes) {
    auto* append = std::get_if<Append>(&write);
    if (append != nullptr && !append->records.empty() && append->records[0].envelope.channel == Channel::kLog)
      append->records[0].envelope.content_digest[0] ^= 1;
  }
}

}  // namespace

SimulatedDisk::SimulatedDisk(Stage& stage) : stage_(stage), store_(make_memory_store()) {
  stage_.onlooker.watch(*store_);
}

Result<std::vector<WriteOutcome>> SimulatedDisk::commit(std::vector<Write> writes) {
  if (stage_.sabotage == Sabotage::kFlipsBit) flip_bit(writes);
  if (stage_.sabotage == Sabotage::kSkipsSync) commits_.push_back(writes);
  auto outcomes = store_->commit(writes);
  if (on_commit) on_commit(writes);
  return outcomes;
}

void SimulatedDisk::lose_power() {
  if (commits_.empty()) return;
  commits_.pop_back();
  auto survivor = make_memory_store();
  for (const std::vector<Write>& writes : commits_) PERDURE_CHECK(survivor->commit(writes));
  stage_.onlooker.watch(*survivor);
  store_ = std::move(survivor);
}

void UnreliableCommitter::submit(Write write, std::function<void(Result<WriteOutcome>)> done) {
  gathering_.writes.push_back(std::move(write));
  if (!writing_.writes.empty()) stage_.chronicle.count("a decision that overtook a commit");
  if (stage_.sabotage == Sabotage::kReportsEarly) {
    loop_.post([early = std::exchange(done, [](const auto&) {})] { early(WriteOutcome::kApplied); });
  }
  wait([done = std::move(done), index = gathering_.writes.size() - 1](const Outcomes& outcomes) {
    done(outcomes ? Result<WriteOutcome>((*outcomes)[index]) : outcomes.error());
  });
}

void UnreliableCommitter::barrier(std::function<void(Result<void>)> done) {
  if (stage_.sabotage == Sabotage::kPassesBarriers && !gathering_.writes.empty()) {
    loop_.post([done = std::move(done)] { done({}); });
    return;
  }
  wait([done = std::move(done)](const Outcomes& outcomes) {
    done(outcomes ? Result<void>() : outcomes.error());
  });
}

void UnreliableCommitter::wait(std::function<void(const Outcomes&)> done) {
  gathering_.waiters.push_back(std::move(done));
  if (!std::exchange(is_busy_, true)) loop_.post([this] { take_batch(); });
}

void UnreliableCommitter::take_batch() {
  writing_ = std::exchange(gathering_, {});
  writing_.taken_at = stage_.evidence.now;
  if (stage_.evidence.write_failed) {
    report(disk_failure());
  } else if (writing_.writes.empty()) {
    report(std::vector<WriteOutcome>());
  } else {
    loop_.at(loop_.now() + stage_.dice.up_to(stage_.climate.longest_commit), [this] { write_batch(); });
  }
}

void UnreliableCommitter::write_batch() {
  Dice& dice = stage_.dice;
  const bool is_last = dice.percent(stage_.climate.fatal_commits);
  const bool is_written = !is_last || dice.percent(50);
  const Outcomes outcomes = is_written ? disk_.commit(std::move(writing_.writes)) : disk_failure();
  if (is_written) stage_.evidence.saved = writing_.taken_at;
  stage_.chronicle.count("a commit");
  if (!is_last) {
    stage_.chronicle.tell("disk      commits");
    loop_.at(loop_.now() + dice.up_to(stage_.climate.longest_commit / 4),
             [this, outcomes] { report(outcomes); });
    return;
  }
  const bool crashes = dice.percent(70);
  const std::string_view crash = is_written ? "a crash after a write" : "a crash before a write";
  const std::string_view failure = is_written ? "a write whose reply is lost" : "a failed write";
  stage_.chronicle.count(crashes ? crash : failure);
  stage_.chronicle.tell("disk      {}", crashes ? crash : failure);
  loop_.halted = crashes;
  if (crashes) return;
  stage_.evidence.write_failed = true;
  report(disk_failure());
}

void UnreliableCommitter::report(const Outcomes& outcomes) {
  const Batch batch = std::exchange(writing_, {});
  for (const auto& done : batch.waiters) done(outcomes);
  if (outcomes) stage_.evidence.announced = batch.taken_at;
  is_busy_ = !gathering_.waiters.empty();
  if (is_busy_) loop_.post([this] { take_batch(); });
}

}  // namespace perdure
