#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>

#include "app/upgrade_channel.hpp"

namespace headgate {

// The path that this program was started by. A symbolic link in it is not followed, so it may be pointed elsewhere.
[[nodiscard]] std::filesystem::path own_program_path();

// This program started again, with the same arguments and a channel to it. It is killed unless it is detached.
// A process in between waits for it, so that once detached it is a child of the service manager, which can then watch
// it.
class NewProcess {
public:
    // Throws std::runtime_error. Until it returns, the child shares all of this process's sockets.
    explicit NewProcess(const std::filesystem::path& program);
    NewProcess(const NewProcess&) = delete;
    NewProcess& operator=(const NewProcess&) = delete;
    ~NewProcess();

    [[nodiscard]] pid_t pid() const { return pid_; }
    [[nodiscard]] const UpgradeChannel& channel() const { return channel_; }
    // Ends it, and says how it ended: "exited with status 2".
    [[nodiscard]] std::string end();
    [[nodiscard]] UpgradeChannel detach();

private:
    UpgradeChannel channel_{{}};
    pid_t waiter_ = -1;
    pid_t pid_ = -1;
};

}  // namespace headgate
