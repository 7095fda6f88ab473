#include "net/splice.hpp"

#include <fcntl.h>

#include <algorithm>
#include <array>

namespace headgate {
namespace {

constexpr std::size_t most_pipes_lent = 32;
constexpr int pipe_capacity = 1 << 20;

}  // namespace

std::optional<Pipe> PipePool::take() {
    if (lent_ == most_pipes_lent) return std::nullopt;
    if (spare_.empty()) {
        std::array<int, 2> ends{};
        if (::pipe2(ends.data(), O_NONBLOCK | O_CLOEXEC) != 0) return std::nullopt;
        // Where the system refuses, the default size works too.
        ::fcntl(ends[1], F_SETPIPE_SZ, pipe_capacity);
        spare_.push_back({Descriptor{ends[0]}, Descriptor{ends[1]}});
    }
    ++lent_;
    Pipe pipe = std::move(spare_.back());
    spare_.pop_back();
    return pipe;
}

void PipePool::give_back(Pipe pipe, bool is_empty) {
    --lent_;
    if (is_empty) spare_.push_back(std::move(pipe));
}

Splice::Step Splice::step(Socket& source, Socket& sink, std::uint64_t most) {
    Step result;
    if (held_ == 0) {
        if (!source.may_read() || !sink.may_write()) return {Status::waiting};
        pipe_ = pool_.take();
        if (!pipe_) return {Status::no_pipe};
        const Transfer in = source.splice_to(pipe_->write_end.get(), std::min<std::uint64_t>(most, pipe_capacity));
        result.taken = held_ = in.bytes;
        if (in.status != Io::done) result.status = in.status == Io::blocked ? Status::waiting : Status::source_ended;
    }
    if (held_ > 0) {
        const Transfer out = sink.splice_from(pipe_->read_end.get(), held_);
        result.delivered = out.bytes;
        held_ -= out.bytes;
        if (out.status != Io::done) result.status = out.status == Io::blocked ? Status::waiting : Status::sink_failed;
    }
    if (held_ == 0) clear();
    return result;
}

void Splice::clear() {
    if (pipe_) pool_.give_back(std::move(*pipe_), held_ == 0);
    pipe_.reset();
    held_ = 0;
}

}  // namespace headgate
