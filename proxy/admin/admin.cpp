#include "proxy/admin/admin.hpp"

namespace holdfast {

void Admin::handle(http::ServerRequest& request, http::Reply& reply) {
  constexpr std::string_view kText = "Content-Type: text/plain; charset=utf-8\r\n";
  const std::string_view path = request.path();
  if (request.method != "GET" && request.method != "HEAD") return reply.send(405, "Allow: GET, HEAD\r\n", "");
  if (path == "/metrics") {
    return reply.send(200, "Content-Type: text/plain; version=0.0.4; charset=utf-8\r\n", registry_.render());
  }
  if (path == "/readyz" && draining_) return reply.send(503, kText, "draining\n");
  if (path == "/healthz" || path == "/readyz") return reply.send(200, kText, "ok\n");
  reply.send(404, kText, "The admin port serves /metrics, /healthz and /readyz.\n");
}

}  // namespace holdfast
