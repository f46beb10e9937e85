#include "journal/envelope.hpp"

#include <functional>
#include <set>

#include "tests/journal/run_author.hpp"
#include "tests/support/values.hpp"

namespace perdure {
namespace {

struct SealedChain {
  SealedChain() {
    for (const char* content : {"one", "two", "three"}) {
      records.push_back(seal(head, Timestamp(Duration(5)), "ada", Channel::kSteps, 7, content));
    }
  }
  Result<void> verify() const { return verify_chain(run_id, records, head); }

  std::string run_id = "r1";
  ChainHead head = empty_chain(run_id);
  std::vector<StoredRecord> records;
};

// The expected values were computed from docs/stored-format.md with Python's hashlib.
TEST(EnvelopeChain, HashesFollowTheDocumentedLayout) {
  Content content{.bytes = "{}"};
  content.salt.fill(9);
  const Envelope envelope{.version = 1,
                          .sequence = 2,
                          .epoch = 3,
                          .time = Timestamp(Duration(-4)),
                          .actor = "ada",
                          .channel = Channel::kLog,
                          .task = 5,
                          .previous = empty_chain("r1").hash,
                          .content_digest = sha256({as_chars(content.salt), "{}"})};
  EXPECT_TRUE(verify_record("r1", {envelope, content}));
  EXPECT_EQ(to_hex(hash_of(envelope)), "13fe4ba67357eb67479d5a1592f56ce34c05098b1f29071c54a71ba0d09f5178");
}

TEST(EnvelopeChain, VerifiesAlsoOncePurged) {
  SealedChain chain;
  EXPECT_TRUE(chain.verify());
  for (StoredRecord& record : chain.records) record.content.reset();
  EXPECT_TRUE(chain.verify());
  EXPECT_TRUE(verify_chain("new", {}, empty_chain("new")));
}

TEST(EnvelopeChain, EveryChangeIsFoundAndItsRecordNamed) {
  const std::vector<std::pair<std::function<void(SealedChain&)>, const char*>> cases = {
      {[](SealedChain& c) { c.records[1].content->bytes = "Two"; }, "record 2 "},
      {[](SealedChain& c) { ++c.records[1].content->salt[0]; }, "record 2 "},
      {[](SealedChain& c) { c.records[1].envelope.actor = "eve"; }, "record 2 "},
      {[](SealedChain& c) { c.records[1].envelope.time += Duration(1); }, "record 2 "},
      {[](SealedChain& c) { c.records[1].envelope.task = 8; }, "record 2 "},
      {[](SealedChain& c) { c.records[1].envelope.channel = Channel::kLog; }, "record 2 "},
      {[](SealedChain& c) { c.records[1].envelope.epoch = 1; }, "record 2 "},
      {[](SealedChain& c) { c.records[1].envelope.version = 1; }, "record 2 "},
      {[](SealedChain& c) { c.records[1].envelope.version = 3; }, "has format 3"},
      {[](SealedChain& c) { c.records[2].envelope.actor = "eve"; }, "record 3 "},
      {[](SealedChain& c) { std::swap(c.records[1], c.records[2]); }, "record 2 "},
      {[](SealedChain& c) { c.records.erase(c.records.begin()); }, "record 1 "},
      {[](SealedChain& c) { c.records.pop_back(); }, "record 3 "},
      {[](SealedChain& c) { c.head.sequence = 2; }, "record 3 "},
      {[](SealedChain& c) { c.run_id = "r2"; }, "record 1 "},
  };
  for (const auto& [tamper, expected] : cases) {
    SealedChain chain;
    tamper(chain);
    const auto verdict = chain.verify();
    ASSERT_FALSE(verdict) << expected;
    EXPECT_TRUE(contains(verdict.error().message, expected));
  }
}

TEST(EnvelopeChain, EqualContentGetsADifferentDigestEachTime) {
  ChainHead head = empty_chain("r1");
  std::set<Digest> digests;
  for (int i = 0; i < 1000; ++i) {
    digests.insert(seal(head, {}, "", Channel::kState, kWholeRun, "yes").envelope.content_digest);
  }
  EXPECT_EQ(digests.size(), 1000U);
}

}  // namespace
}  // namespace perdure
