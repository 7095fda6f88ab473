#include "net/mailbox.hpp"

#include <sys/eventfd.h>

namespace headgate {

Mailbox::Mailbox(Poller& poller, std::function<void(const Executor::Task&)> deliver)
    : poller_{poller},
      deliver_{std::move(deliver)},
      bell_{Descriptor::or_throw(::eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC), "cannot create an eventfd")},
      seat_{poller.join(bell_.get(), *this)} {}

void Mailbox::post(Executor::Task task) {
    const std::lock_guard lock{mutex_};
    waiting_.push_back(std::move(task));
    // Every write is an edge, so the count need never be read.
    if (waiting_.size() == 1) ::eventfd_write(bell_.get(), 1);
}

void Mailbox::discard() {
    while (!take_waiting().empty()) {
    }
}

void Mailbox::on_turn() {
    for (Executor::Task& task : take_waiting()) deliver_(std::exchange(task, nullptr));
}

std::vector<Executor::Task> Mailbox::take_waiting() {
    const std::lock_guard lock{mutex_};
    return std::exchange(waiting_, {});
}

}  // namespace headgate
