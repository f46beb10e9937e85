#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "engine/calls/delivery.hpp"
#include "engine/calls/failure.hpp"
#include "engine/calls/target.hpp"
#include "engine/dag/definition.hpp"

namespace perdure {

// A task has one session with each MCP server, which begins with the first request that needs it.
struct McpRequest {
  enum class Action : std::uint8_t {
    kList,   // The output is a JSON list of the server's tools, as it describes them.
    kCall,   // The output is the text for the model.
    kClose,  // Ends all the task's sessions, none of which has a request under way. It logs nothing.
  };
  Action action = Action::kClose;
  std::string server;
  Json tool;  // Its entry in that list.
  Json arguments;
};

// How the process of a task reaches the engine, to take steps of its own. The runtime fills in the first two.
struct WorkerAccess {
  std::string url;  // Empty if the engine cannot listen.
  std::string token;
  std::optional<std::string> model;  // The name of the task's model, if it has one. Then there is a gateway.
};

// What becomes of the bytes that a call returns. engine/calls/file_reply.hpp has the rules for the last two.
enum class OutputUse : std::uint8_t { kText, kFile, kAttachment };

// An attachment that no request or command gets. The runtime reads it.
struct FileSource {
  std::string folder;  // Absolute. Without `path` it is the file itself.
  std::string path;    // It may hold anybody's text, and must stay within the folder.
  std::string sha256;  // In their place, for a file that the store has.
};

// A call of an agent's tool, or the work of a `command`, `shell` or `http` task.
struct ToolCall {
  std::shared_ptr<const Dag> dag;  // For its folder and the names of its secrets.
  Target target;
  std::string folder;  // Where a command runs, if not in the DAG's folder.
  std::optional<Duration> timeout;
  Duration delay{};  // A wait before the call leaves, between resends.
  // Sent as the Idempotency-Key header or as PERDURE_IDEMPOTENCY_KEY, unless it is empty.
  std::string idempotency_key;
  std::string run_id;             // PERDURE_RUN_ID.
  std::string task_id;            // PERDURE_TASK_ID.
  unsigned attempt = 0;           // PERDURE_ATTEMPT.
  bool log_output = false;        // Standard output goes to the log too, beside standard error.
  bool keep_output = true;        // If not, the output is dropped as it comes and has no size limit.
  std::optional<McpRequest> mcp;  // Then `target` is the server's command or URL.
  std::shared_ptr<WorkerAccess> access;
  bool inherits_as_task = false;  // A tool of a definition that is not strict.
  OutputUse output_use = OutputUse::kText;
  std::string file_name;           // For an output that is not text.
  std::optional<FileSource> file;  // In place of `target`.
  bool parses_output = false;      // The output is to be JSON. See ToolReply::parsed_output.
};

// All its text is valid UTF-8 with secrets masked.
struct ToolReply {
  Delivery delivery = Delivery::kUnknown;
  std::string output;  // Standard output or the response's body, whole.
  // Unless it succeeded: what went wrong, with the end of standard error or the start of the body.
  Failure failure;
  bool is_redirect = false;  // An HTTP request failed with a 3xx.
  // The value of a good call's output, if the call asked for it and it is JSON. Operators may leave this to
  // the engine, but that parses on the loop.
  std::optional<Json> parsed_output;
  std::optional<int> status;   // The HTTP status or exit code, if the other side gave one.
  std::vector<NewFile> files;  // Of a call that succeeded. They are to be stored with its result.
};

}  // namespace perdure
