#pragma once

#include <memory>
#include <string>

#include "engine/base/json.hpp"
#include "scheduler/http/message.hpp"

namespace perdure {

class Runtime;

ApiResponse json_response(const Json& body, int status = 200);
// With the status that goes with the error's type.
ApiResponse refusal(const Error& error);

// The way back to one request's client. What is in memory is ahead of the disk, and a client must never be
// told of something that a crash could take back.
class Reply {
 public:
  Reply(Runtime& runtime, std::shared_ptr<Responder> responder)
      : runtime_(&runtime), responder_(std::move(responder)) {}

  // These two send once everything that was decided so far is on disk. A refusal too may tell of a change.
  void send(const Json& body, int status = 200) const;
  void refuse(const Error& error) const;
  // Sends JSON text that was read from the store, at once.
  void send_read(Result<std::string> text, int status = 200) const;

  Responder& responder() const { return *responder_; }

 private:
  Runtime* runtime_;
  std::shared_ptr<Responder> responder_;
};

}  // namespace perdure
