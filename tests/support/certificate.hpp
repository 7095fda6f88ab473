#pragma once

#include <string>

#include "support/files.hpp"

namespace headgate::test {

// Writes a self-signed STEM.pem and its STEM.key. `names` is a subjectAltName, such as "DNS:a.test,IP:127.0.0.1".
// Returns the certificate's path.
std::string make_certificate(const TempFolder& folder, const std::string& stem,
                             const std::string& names = "DNS:localhost,IP:127.0.0.1");

}  // namespace headgate::test
