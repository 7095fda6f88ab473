#include "support/certificate.hpp"

#include <stdexcept>

#include "support/process.hpp"

namespace headgate::test {

std::string make_certificate(const TempFolder& folder, const std::string& stem, const std::string& names) {
    const std::string path = folder.path() / stem;
    const Finished made =
        run_program({"openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc",
                     "-days", "2", "-subj", "/CN=" + stem, "-addext", "subjectAltName=" + names, "-keyout",
                     path + ".key", "-out", path + ".pem"});
    if (made.status != 0) throw std::runtime_error{made.errors};
    return path + ".pem";
}

}  // namespace headgate::test
