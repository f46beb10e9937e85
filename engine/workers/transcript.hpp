#pragma once

#include <memory>
#include <string>

#include "engine/workers/toolbox.hpp"

namespace perdure {

// With only what the model's definition gives.
Result<std::shared_ptr<Transcript>> empty_transcript(const Run& run, const Task& task,
                                                     const std::string& model);

// The start of an agent's conversation with one of its models, rendered for this task.
Result<std::shared_ptr<Transcript>> open_transcript(const Run& run, const Task& task, const Toolbox& tools,
                                                    const std::string& model, MessageContent prompt);

}  // namespace perdure
