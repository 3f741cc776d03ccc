#include "proxy/http/passing.hpp"

#include "proxy/http/pump.hpp"

namespace holdfast::http {

Passing::Passing(Exchange& exchange, const Head& response, std::string_view fields, bool has_body)
    : exchange_(exchange) {
  constexpr std::size_t usual_extra = 320;
  std::string& out = exchange.session_.connection.output;
  out.reserve(out.size() + fields.size() + usual_extra);
  exchange.append_status_line(response.status, response.reason);
  out += fields;
  if (response["date"].empty()) append_date(out);
  if (response.status == 101) {
    text::append(out, upgrade_fields, "\r\n");
    return;
  }
  if (response.content_length && response.status != 204) {
    append_field(out, "Content-Length", std::to_string(*response.content_length));
  } else if (has_body) {
    ends_by_closing_ = exchange.head().http_1_0;
    chunked_ = !ends_by_closing_;
    if (chunked_) out += "Transfer-Encoding: chunked\r\n";
  }
  sequel_ = exchange.append_connection_field(!ends_by_closing_);
  out += "\r\n";
}

io::Task<bool> Passing::send(std::string_view piece, bool last) {
  Session& session = exchange_.session_;
  append_content(session.connection.output, piece, chunked_);
  if (last && chunked_) session.connection.output += last_chunk;
  const bool sent =
      co_await session.connection.flush_all(session.waiter, session.limits.idle_timeout);
  if (sent && last) mark_complete();
  co_return sent;
}

void Passing::cut() {
  if (ends_by_closing_) exchange_.session_.connection.socket.reset_on_close();
}

}  // namespace holdfast::http
