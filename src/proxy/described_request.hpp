#pragma once

#include "message/client_stream.hpp"

namespace headgate {

// For `mode: decide`: makes `described` the request that another proxy is asking about in `question`.
[[nodiscard]] HttpError read_described_request(const RequestHead& question, RequestHead& described);

}  // namespace headgate
