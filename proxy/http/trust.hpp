#pragma once

#include <boost/asio/ssl/context.hpp>

#include "proxy/http/asio.hpp"

namespace holdfast::http {

class Trust {
 public:
  asio::ssl::context context{asio::ssl::context::tls_client};
};

}  // namespace holdfast::http
