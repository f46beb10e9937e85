#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <filesystem>
#include <system_error>

#include "engine/base/text.hpp"
#include "operators/descriptor.hpp"
#include "scheduler/cli/actions.hpp"

namespace perdure {
namespace {

struct StarterFile {
  std::string_view name;
  std::string_view text;
  mode_t mode = 0666;
};

constexpr std::string_view kStarterDag =
    R"(# Each morning an agent looks up an order and drafts a reply to the customer.
schedule: "0 6 * * *"
timezone: UTC
params: {order: "17"}
defaults: {retries: 2, retry_delay: 5s}

include: [shared/models.yaml]

tools:
  lookup_order:
    description: Fetch one order.
    parameters:
      type: object
      properties: {order: {type: string}}
      required: [order]
    command: [sh, tools/lookup_order.sh]
    # Without this line a tool is taken to change something, and never runs twice.
    effect: read

agents:
  support:
    model: main
    instructions: Look the order up, then tell the customer where it is.
    tools: [lookup_order]

tasks:
  reply:
    agent: support
    prompt: "Where is order {{ params.order }}?"
  report:
    depends_on: [reply]
    command: [echo, "{{ run.date }}: {{ tasks.reply.output }}"]
)";

constexpr std::string_view kStarterModels =
    R"(# Shared by the DAGs that include it. It has no tasks, so it is not a DAG itself.
models:
  # Scripted, so that it needs no network and no API key. A real one looks like
  #   main: {api: openai-chat, name: qwen3, base_url: "http://127.0.0.1:8080/v1"}
  # with `api_key_env: OPENAI_API_KEY` if its server wants a key.
  main:
    api: scripted
    answers:
      - calls: [{tool: lookup_order, arguments: {order: "{{ params.order }}"}}]
      - "Order {{ params.order }} has shipped."
)";

constexpr std::string_view kStarterTool = R"sh(#!/bin/sh
# A tool gets its arguments as JSON on standard input, and prints its result.
printf '{"asked": %s, "status": "shipped"}\n' "$(cat)"
)sh";

constexpr std::string_view kStarterEnv = R"(# Copy this to .env, and give that to `perdure serve --env-file`.
# A DAG reads a variable as {{ secrets.NAME }}, and a model through api_key_env.
# OPENAI_API_KEY=
)";

constexpr std::string_view kStarterReadme = R"(# A Perdure project

```sh
perdure run dags/support.yaml --run-id first   # run it once; it needs no API key
perdure journal first reply                    # each model answer and tool call
perdure serve --dags dags                      # run it on its schedule
```

While `serve` runs, try `perdure dags` and `perdure trigger support --param order=18 --wait` in this folder.

| File | Holds |
|---|---|
| `dags/support.yaml` | The DAG: its schedule, tool, agent and tasks |
| `dags/shared/models.yaml` | The model, which is scripted; put a real one here |
| `dags/tools/lookup_order.sh` | The tool |
| `.env.example` | A pattern for `.env`, which holds secrets: `perdure serve --dags dags --env-file .env` |
| `.perdure/` | The journal, once something has run |
)";

// The DAG comes after what it needs, in case a daemon is watching the folder.
constexpr std::array<StarterFile, 6> kStarterFiles{{{"dags/shared/models.yaml", kStarterModels},
                                                    {"dags/tools/lookup_order.sh", kStarterTool, 0777},
                                                    {"dags/support.yaml", kStarterDag},
                                                    {".env.example", kStarterEnv},
                                                    {".gitignore", ".env\n.perdure/\n"},
                                                    {"README.md", kStarterReadme}}};

// False if something of that name is there already.
Result<bool> create_starter_file(const std::filesystem::path& path, const StarterFile& starter) {
  const auto refusal = [&](const std::error_code& error) {
    return Error{errors::kUsage,
                 fmt::format("cannot write {}: {}; choose another folder", path.string(), error.message())};
  };
  std::error_code error;
  std::filesystem::create_directories(path.parent_path(), error);
  if (error) return refusal(error);
  const Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, starter.mode));
  if (!file && errno == EEXIST) return false;
  if (!file) return refusal({errno, std::generic_category()});
  for (std::string_view left = starter.text; !left.empty();) {
    const ssize_t written = ::write(file.number(), left.data(), left.size());
    if (written < 0) {
      error = {errno, std::generic_category()};
      ::unlink(path.c_str());  // A second try would keep half a file.
      return refusal(error);
    }
    left.remove_prefix(static_cast<std::size_t>(written));
  }
  return true;
}

std::string render_init(const Json& report, const Terminal& /*terminal*/) {
  std::string text;
  for (const Json& name : items(report, "created")) text += fmt::format("created {}\n", json_to_text(name));
  for (const Json& name : items(report, "kept")) {
    text += fmt::format("kept    {}, which was there already\n", json_to_text(name));
  }
  text += "\nNext:\n";
  for (const Json& command : items(report, "next")) text += fmt::format("  {}\n", json_to_text(command));
  return printable(text);
}

}  // namespace

Result<ExitCode> do_init(Session& session, const Arguments& arguments) {
  const std::string folder = arguments.one("DIR").value_or("");
  if (folder.empty()) return Error{errors::kUsage, "DIR is empty; name a folder, or \".\" for this one"};
  JsonArray created;
  JsonArray kept;
  for (const StarterFile& starter : kStarterFiles) {
    PERDURE_ASSIGN(const bool is_new,
                   create_starter_file(std::filesystem::path(folder) / starter.name, starter));
    (is_new ? created : kept).emplace_back(starter.name);
  }
  if (std::ranges::find(kept, Json(".gitignore")) != kept.end()) {
    session.console.warn("check that your .gitignore lists .env and .perdure/");
  }
  JsonArray next;
  if (folder != ".") next.emplace_back("cd " + shell_word(folder.starts_with('-') ? "./" + folder : folder));
  next.emplace_back("perdure run dags/support.yaml");
  next.emplace_back("perdure serve --dags dags");
  session.console.print(JsonObject{{"folder", folder}, {"created", created}, {"kept", kept}, {"next", next}},
                        render_init);
  return ExitCode::kDone;
}

}  // namespace perdure
