#include "replay/traffic.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <system_error>

namespace headgate {
namespace {

constexpr std::size_t visits_in_block = 4096;

void check_spool(bool succeeded) {
    if (!succeeded) throw std::system_error{errno, std::generic_category(), "cannot use a temporary file (see TMPDIR)"};
}

std::FILE* open_spool() {
    std::string name = std::filesystem::temp_directory_path() / "headgate-XXXXXX";
    const int descriptor = mkstemp(name.data());
    check_spool(descriptor >= 0 && unlink(name.c_str()) == 0);
    return fdopen(descriptor, "wb");
}

}  // namespace

Traffic::Traffic() : file_{open_spool(), std::fclose} {
    check_spool(file_ != nullptr);
}

void Traffic::add(WallTime time, Client client) {
    const Visit visit{time, client};
    check_spool(std::fwrite(&visit, sizeof visit, 1, file_.get()) == 1);
    clients_ = std::max<std::size_t>(clients_, std::size_t{client} + 1);
}

std::vector<std::uint32_t> Traffic::peaks(Duration window) const {
    std::vector<std::uint32_t> in_window(clients_);
    std::vector<std::uint32_t> most(clients_);
    Cursor oldest{*this};
    for (Cursor newest{*this}; !newest.at_end(); newest.advance()) {
        for (; oldest->time + window <= newest->time; oldest.advance()) --in_window[oldest->client];
        most[newest->client] = std::max(most[newest->client], ++in_window[newest->client]);
    }
    return most;
}

Traffic::Cursor::Cursor(const Traffic& traffic) : descriptor_{fileno(traffic.file_.get())} {
    check_spool(std::fflush(traffic.file_.get()) == 0);
    read_block();
}

void Traffic::Cursor::read_block() {
    block_.resize(visits_in_block);
    const ssize_t bytes = pread(descriptor_, block_.data(), block_.size() * sizeof(Visit), static_cast<off_t>(offset_));
    check_spool(bytes >= 0);
    block_.resize(static_cast<std::size_t>(bytes) / sizeof(Visit));
    offset_ += block_.size() * sizeof(Visit);
    position_ = 0;
}

}  // namespace headgate
