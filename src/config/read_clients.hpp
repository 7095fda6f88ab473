#pragma once

#include "config/read_attribute.hpp"

namespace headgate {

// Fills `vocabulary.clients`. Returns whether `trusted_proxies` is given.
bool read_clients(const Setting& map, Vocabulary& vocabulary);

}  // namespace headgate
