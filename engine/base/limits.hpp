#pragma once

#include <cstddef>
#include <cstdint>

namespace perdure {

// The product's fixed bounds, but for HttpLimits. docs/limits.md lists them for users.
struct Limits {
  static constexpr std::size_t kMiB = std::size_t{1024} * 1024;

  static constexpr std::size_t kFileBytes = 16 * kMiB;
  static constexpr std::size_t kPayloadBytes = 32 * kMiB;
  static constexpr std::size_t kLogBytesPerCall = 8 * kMiB;
  static constexpr std::size_t kTasks = 100'000;
  static constexpr std::size_t kNameBytes = 200;  // Ids of DAGs, tasks and runs.
  static constexpr std::size_t kNesting = 64;
  // Records wrap users' values, and templates nest one value in another.
  static constexpr std::size_t kStoredNesting = 256;
  static constexpr std::size_t kValueNesting = 2 * kNesting;
  // Keys and values in one file, with every alias counted as what it stands for.
  static constexpr std::size_t kDocumentValues = 4'000'000;
  static constexpr std::size_t kExpressionBytes = kMiB;
  static constexpr std::size_t kBuiltBytes = 8 * kPayloadBytes;  // By one expression, on its way to a result.
  static constexpr std::size_t kAgentNesting = 16;
  static constexpr std::size_t kCallsPerAnswer = 1024;
  static constexpr std::size_t kGuardrailsPerAgent = 100;
  static constexpr unsigned kLeastContextTokens = 1000;
  static constexpr unsigned kContextTokens = 100'000'000;
  static constexpr std::size_t kAttachments = 1000;      // Of one task, and the files of one result.
  static constexpr std::size_t kSessionTasks = 10'000;   // The latest, which a session remembers.
  static constexpr std::size_t kMessagesPerTask = 1000;  // Of `perdure tell`.
  static constexpr std::size_t kMessageBytes = kMiB / 16;
  static constexpr std::size_t kBudgets = 100;
  static constexpr std::size_t kToolsPerServer = 4096;
  static constexpr std::size_t kToolNameBytes = 64;
  static constexpr std::size_t kKeyBytes = 1024;     // Of a rendered `key`: a tool's, a signal's or a run's.
  static constexpr std::size_t kSignalBytes = kMiB;  // Of a payload, as JSON.
  static constexpr std::size_t kQuestionBytes = kMiB;
  static constexpr std::size_t kChildDepth = 8;       // How many runs a child run may have above it.
  static constexpr std::size_t kForkDepth = 32;       // How many sources a fork may have.
  static constexpr std::size_t kForksAtOnce = 8;      // Of one `perdure fork`.
  static constexpr std::size_t kPretendBytes = kMiB;  // Of all of a fork's pretend results.
  static constexpr unsigned kConcurrencyLimit = 1000;
  static constexpr std::size_t kApprovers = 100;
  static constexpr std::size_t kNotifyEntries = 100;
  static constexpr std::size_t kChildProcesses = 256;
  static constexpr std::size_t kActiveTasksPerRun = 64;  // Unless the DAG has `max_active_tasks`.
  static constexpr std::size_t kItems = 100'000;         // Of one `for_each`.
  static constexpr unsigned kPastRunsAtOnce = 16;  // In a catch-up or a backfill, unless told otherwise.
  static constexpr std::size_t kUnfinishedRuns = 20'000;  // Unless `serve` is told otherwise.
  static constexpr std::uint32_t kDefaultPage = 100;
  static constexpr std::uint32_t kLargestPage = 1000;
  static constexpr unsigned kResumesWithoutProgress = 3;
  static constexpr unsigned kResendsPerAttempt = 2;
  static constexpr unsigned kCheckedResends = 5;  // Of one call in one attempt, each after its check.
};

}  // namespace perdure
