#include "bench/upstream/turn.hpp"

#include "core/json/document.hpp"

namespace holdfast::bench {
namespace {

void indent(json::Value value, const std::string& margin, Buffer& out) {
  if (value.type() < json::Type::array || value.is_blank()) return out.append(value.raw());
  const std::string inner = margin + "  ";
  char before = value.raw().front();
  for (const json::Member member : value.members()) {
    out.append(std::exchange(before, ','), inner, member.key_node->text(), ": ");
    indent(member.value, inner, out);
  }
  for (const json::Value element : value.elements()) {
    out.append(std::exchange(before, ','), inner);
    indent(element, inner, out);
  }
  out.append(margin, value.raw().back());
}

/// Providers send whole bodies with two spaces of indentation.
std::string indented(const Buffer& compact) {
  json::Document document;
  Buffer out;
  indent(document.parse(compact.padded()).value_or(json::Value()), "\n", out);
  out.append('\n');
  return std::string(out.view());
}

Wire whole(const Turn& turn, const Answer& answer) {
  Buffer body;
  turn.api.write_body(turn.prompt, answer, turn.random, json::Writer(body));
  Wire wire = Wire::json(indented(body));
  if (answer.ending == Answer::Ending::cut) wire.chunks[0].bytes.resize(body.size() / 2);
  return wire;
}

Wire streamed(const Turn& turn, const Answer& answer) {
  Wire wire = Wire::events({});
  std::vector<Event> events = turn.api.write_stream(turn.prompt, answer, turn.random);
  wire.chunks.reserve(events.size());
  for (Event& event : events) {
    wire.chunks.push_back(
        {std::move(event.bytes), event.is_token ? turn.manner.interval : http::Clock::duration()});
  }
  return wire;
}

}  // namespace

Wire Turn::say(const Answer& answer) const {
  Wire wire = prompt.stream ? streamed(*this, answer) : whole(*this, answer);
  if (answer.ending == Answer::Ending::cut) wire.framing = Wire::Framing::aborted;
  wire.fields.append(api.usual_fields);
  if (!api.request_id_field.empty()) {
    wire.fields.append(api.request_id_field).append(": req_").append(random.hex(32)).append("\r\n");
  }
  return wire;
}

Wire error_reply(const Api& api, int status, const ApiError& error) {
  Buffer body;
  api.write_error(status, error, json::Writer(body));
  return Wire::json(indented(body), status);
}

}  // namespace holdfast::bench
