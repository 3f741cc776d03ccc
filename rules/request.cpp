#include "rules/request.hpp"

namespace holdfast::rules {
namespace {

void write_end(const SocketEnd& end, json::Writer& out) {
  out.begin_object().member("ip", end.ip).key("port").number(end.port);
  out.member("principal", end.principal).end_object();
}

SocketEnd read_end(const json::Value& end) {
  return {end["ip"].text, text::to_number<std::uint16_t>(end["port"].text).value_or(0),
          end["principal"].text};
}

}  // namespace

void write_arrival(const Arrival& arrival, json::Writer& out) {
  write_end(arrival.source, out.begin_object().key("source"));
  write_end(arrival.destination, out.key("destination"));
  out.member("scheme", arrival.scheme).member("protocol", arrival.protocol);
  out.member_if_any("certificate", arrival.certificate)
      .member_if_any("server_name", arrival.server_name);
  out.member_or_null("time", arrival.time).end_object();
}

std::shared_ptr<const Arrival> read_arrival(const json::Value& object) {
  if (!object.is_set()) return nullptr;
  return std::make_shared<Arrival>(Arrival{
      read_end(object["source"]), read_end(object["destination"]), object["scheme"].text,
      object["protocol"].text, formats::parse_timestamp(object["time"].text).value_or(WallTime()),
      object["certificate"].text, object["server_name"].text});
}

void write_captures(const std::vector<Capture>& captures, json::Writer& out) {
  out.begin_object();
  for (const auto& [name, value] : captures) out.member(name, value);
  out.end_object();
}

void write_fields(const std::vector<percent::FormField>& fields, json::Writer& out) {
  out.begin_object();
  for (auto field = fields.begin(); field != fields.end();) {
    const std::string& name = field->name;
    out.key(name).begin_array();
    for (; field != fields.end() && field->name == name; ++field) out.string(field->value);
    out.end_array();
  }
  out.end_object();
}

std::vector<Capture> read_captures(const json::Value& object) {
  std::vector<Capture> captures;
  captures.reserve(object.children.size());
  for (const json::Value& member : object.children) captures.push_back({member.key, member.text});
  return captures;
}

bool has_token_in_query(const Request& request) {
  return std::ranges::count(request.query, "access_token", &percent::FormField::name) != 0;
}

}  // namespace holdfast::rules
