#pragma once

#include <string>

#include "base/address.hpp"

namespace headgate {

struct AdminSettings {
    HostPort address;
    std::string token;
};

}  // namespace headgate
