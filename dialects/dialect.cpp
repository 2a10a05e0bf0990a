#include "dialects/dialect.hpp"

#include "dialects/chat/chat.hpp"
#include "dialects/responses/responses.hpp"

namespace holdfast {

std::expected<Request, Failure> decode_request(Api api, json::Value body) {
  return api == Api::chat ? chat::decode_request(body) : responses::decode_request(body);
}

}  // namespace holdfast
