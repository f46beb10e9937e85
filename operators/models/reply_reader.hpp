#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "operators/http/sse.hpp"
#include "operators/http/transfer.hpp"
#include "operators/models/codec.hpp"

namespace perdure {

// Reads the reply to the request that was last encoded from the transcript. It may be plain or streamed,
// whatever was asked for and whatever its Content-Type says. The transcript and the mask outlive the reader.
class ReplyReader {
 public:
  ReplyReader(const Transcript& transcript, const SecretMask& mask, bool gathers_text = false)
      : transcript_(transcript), codec_(codec_of(transcript)), mask_(mask), gathers_text_(gathers_text) {}

  // As HttpRequest::on_stream.
  bool feed(const HttpResponse& head, std::string_view bytes);
  std::size_t buffered() const { return parser_.buffered(); }
  // Nothing that comes later, not even a lost connection, changes the reply.
  bool has_ended() const { return has_ended_; }
  // The streamed text since the last call, masked. It holds back what may be the start of a secret, until the
  // answer `is_whole`.
  std::string take_text(bool is_whole);
  // Called once, when the exchange is over.
  ModelReply finish(const HttpOutcome& outcome, Timestamp now);

 private:
  Result<Json, JsonError> parse_reply(const std::string& text);
  void take_event(const SseEvent& event);
  void fail(Failure failure);
  ModelReply finish_stream(const HttpOutcome& outcome, Timestamp now);
  ModelReply read_plain(const HttpResponse& response, Timestamp now);
  ModelReply read_body(const HttpResponse& response, const Json& body, Timestamp now) const;
  Failure from_wrong_place(const HttpResponse& response) const;
  Usage usage_in(const Json& body) const;

  const Transcript& transcript_;
  const ModelCodec& codec_;
  const SecretMask& mask_;
  bool gathers_text_;
  std::string text_;
  StreamMask text_mask_{mask_};
  std::optional<HttpResponse> head_;            // Its body holds what came before a stream was recognised.
  std::unique_ptr<StreamAssembler> assembler_;  // Null unless the reply is a stream.
  SseParser parser_;
  std::optional<Json> error_;       // The one that the stream reported.
  std::optional<Failure> failure_;  // Why the stream cannot be read.
  bool is_plain_ = false;
  bool was_repaired_ = false;
  bool has_ended_ = false;
};

}  // namespace perdure
