#pragma once

// The parts of openai_chat_codec(), for the Chat Completions API.
//
// An answer's provider state is a map of up to three members, or null:
//   fields  the message's other members, such as reasoning and signatures
//   parts   the parts of its content that are not text
//   calls   the other members of each call, in order

#include "operators/models/codec.hpp"

namespace perdure {

std::unique_ptr<StreamAssembler> make_chat_assembler();
Result<Answer, Failure> read_chat_answer(const Json& body, const SecretMask& mask);
Usage read_chat_usage(const Json& counts);

bool takes_stream_options(const Transcript& transcript);

}  // namespace perdure
