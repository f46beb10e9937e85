#pragma once

#include <string>
#include <string_view>

#include "scheduler/http/channel.hpp"
#include "scheduler/http/message.hpp"
#include "scheduler/http/request_reader.hpp"

namespace perdure {

// These queue HTTP on a channel. No text that they are given can start a line of its own.

void write_continue(SocketChannel& channel);
void write_response(SocketChannel& channel, ApiResponse response, const RequestFraming& framing);

void write_stream_head(SocketChannel& channel, const RequestFraming& framing);
void append_stream_event(std::string& events, std::string_view type, std::string_view json);
void write_stream_events(SocketChannel& channel, std::string events, const RequestFraming& framing);
void write_stream_end(SocketChannel& channel, const RequestFraming& framing);

}  // namespace perdure
