#pragma once

#include <string>

namespace perdure {

// An expected error. The message says where, what, and what to do next.
struct Error {
  std::string type;  // One of the names below. Users script against them.
  std::string message;
  bool operator==(const Error&) const = default;
};

namespace errors {

// A request was refused.
inline constexpr const char* kUsage = "UsageError";
inline constexpr const char* kInvalidDag = "InvalidDagError";
inline constexpr const char* kNotFound = "NotFoundError";
inline constexpr const char* kConflict = "ConflictError";
inline constexpr const char* kNoMatchingTask = "NoMatchingTaskError";
inline constexpr const char* kPurged = "RunPurgedError";
inline constexpr const char* kStore = "StoreError";
inline constexpr const char* kStoreBusy = "StoreBusyError";
inline constexpr const char* kQueueFull = "QueueFullError";
inline constexpr const char* kUnauthenticated = "UnauthenticatedError";
inline constexpr const char* kForbidden = "ForbiddenError";

// A task failed.
inline constexpr const char* kAttachment = "AttachmentError";
inline constexpr const char* kBudgetSpent = "BudgetSpentError";
inline constexpr const char* kChildRun = "ChildRunError";
inline constexpr const char* kCommandFailed = "CommandFailedError";
inline constexpr const char* kConfiguration = "ConfigurationError";
inline constexpr const char* kConnection = "ConnectionError";
inline constexpr const char* kDeferral = "UnsupportedToolDeferralError";
inline constexpr const char* kExpression = "ExpressionError";
inline constexpr const char* kForkStopped = "ForkStoppedError";
inline constexpr const char* kGuardrailBlocked = "GuardrailBlockedError";
inline constexpr const char* kHttpStatus = "HttpStatusError";
inline constexpr const char* kInstancesFailed = "InstancesFailedError";
inline constexpr const char* kInterruptTimeout = "InterruptTimeoutError";
inline constexpr const char* kInvalidOutput = "InvalidOutputError";
inline constexpr const char* kLimitExceeded = "LimitExceededError";
inline constexpr const char* kMarkedFailed = "MarkedFailedError";
inline constexpr const char* kMaskedSecret = "MaskedSecretError";
inline constexpr const char* kMcp = "McpError";
inline constexpr const char* kMissingSecret = "MissingSecretError";
inline constexpr const char* kModelAuthentication = "ModelAuthenticationError";
inline constexpr const char* kModelContext = "ModelContextError";
inline constexpr const char* kModelQuota = "ModelQuotaError";
inline constexpr const char* kModelRateLimit = "ModelRateLimitError";
inline constexpr const char* kModelRefusal = "ModelRefusalError";
inline constexpr const char* kModelRequest = "ModelRequestError";
inline constexpr const char* kModelResponse = "ModelResponseError";
inline constexpr const char* kModelTruncated = "ModelTruncatedError";
inline constexpr const char* kModelUnavailable = "ModelUnavailableError";
inline constexpr const char* kOutcomeUnknown = "ToolOutcomeUnknownError";
inline constexpr const char* kPayloadTooLarge = "PayloadTooLargeError";
inline constexpr const char* kRejected = "RejectedError";
inline constexpr const char* kTimeout = "TimeoutError";
inline constexpr const char* kToolFailed = "ToolFailedError";
inline constexpr const char* kUndoStopped = "UndoStoppedError";
inline constexpr const char* kWorkerLost = "WorkerLostError";

}  // namespace errors
}  // namespace perdure
