#pragma once

#include <string>
#include <string_view>

#include "scheduler/http/message.hpp"
#include "scheduler/http/request_reader.hpp"

namespace perdure {

// These append what goes on the wire. No text that they are given can start a line of its own.

void append_http_response(std::string& out, const ApiResponse& response, const RequestFraming& framing);

void append_event_stream_head(std::string& out, const RequestFraming& framing);
void append_stream_event(std::string& events, std::string_view type, std::string_view json);
// No events end the stream.
void append_stream_chunk(std::string& out, std::string_view events, const RequestFraming& framing);

}  // namespace perdure
