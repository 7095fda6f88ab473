#include "app/new_process.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/auxv.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstring>
#include <fstream>
#include <thread>
#include <vector>

namespace headgate {
namespace {

constexpr int channel_number = 3;
// As a shell reports them.
constexpr int cannot_execute = 127;
constexpr int killed_by_signal = 128;
// A process that has closed its channel is about to exit, with a status that tells why.
constexpr int exit_checks = 200;
constexpr Duration exit_check_interval = std::chrono::milliseconds{5};

std::vector<std::string> own_arguments() {
    std::ifstream command_line{"/proc/self/cmdline"};
    std::vector<std::string> arguments;
    for (std::string word; std::getline(command_line, word, '\0');) arguments.push_back(word);
    if (arguments.empty()) throw std::runtime_error{"cannot read this process's arguments in /proc"};
    return arguments;
}

std::vector<std::string> environment_for_upgrade() {
    const std::string name = std::string{upgrade_words::variable} + '=';
    std::vector<std::string> entries{name + std::to_string(channel_number)};
    for (char** entry = environ; *entry != nullptr; ++entry) {
        if (!std::string_view{*entry}.starts_with(name)) entries.emplace_back(*entry);
    }
    return entries;
}

std::vector<char*> pointers_to(std::vector<std::string>& words) {
    std::vector<char*> pointers(words.size() + 1);
    for (std::size_t i = 0; i < words.size(); ++i) pointers[i] = words[i].data();
    return pointers;
}

// The copy of a threaded process, so it makes only system calls.
[[noreturn]] void start_and_wait(const char* program, char** arguments, char** environment, int channel) {
    ::dup2(channel, channel_number);
    ::fcntl(channel_number, F_SETFD, 0);
    ::closefrom(channel_number + 1);
    const pid_t child = ::_Fork();
    if (child == 0) {
        const pid_t own = ::getpid();
        ::send(channel_number, &own, sizeof own, MSG_NOSIGNAL);
        ::execve(program, arguments, environment);
        ::_exit(cannot_execute);
    }
    ::close(channel_number);
    int status = 0;
    if (child < 0 || ::waitpid(child, &status, 0) < 0) ::_exit(cannot_execute);
    ::_exit(WIFEXITED(status) ? WEXITSTATUS(status) : killed_by_signal + WTERMSIG(status));
}

}  // namespace

std::filesystem::path own_program_path() {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives the address as a number.
    return std::filesystem::absolute(reinterpret_cast<const char*>(::getauxval(AT_EXECFN)));
}

NewProcess::NewProcess(const std::filesystem::path& program) {
    const auto require = [&program](bool succeeded) {
        if (!succeeded) throw std::system_error{errno, std::generic_category(), "cannot start " + program.string()};
    };
    std::vector<std::string> arguments = own_arguments();
    std::vector<std::string> environment = environment_for_upgrade();
    std::vector<char*> argv = pointers_to(arguments);
    std::vector<char*> envp = pointers_to(environment);
    std::array<int, 2> ends{};
    require(::access(program.c_str(), X_OK) == 0);
    require(::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) == 0);
    channel_ = UpgradeChannel{Descriptor{ends[0]}};
    Descriptor far_end{ends[1]};

    // Signals stay blocked in the new process until it can handle them.
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    ::pthread_sigmask(SIG_SETMASK, &all, &before);
    waiter_ = ::_Fork();
    if (waiter_ == 0) start_and_wait(program.c_str(), argv.data(), envp.data(), far_end.get());
    ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
    require(waiter_ > 0);
    far_end.close();

    const std::optional<UpgradeMessage> first = channel_.receive();
    if (!first || first->text.size() != sizeof pid_) throw std::runtime_error{"the new process " + end()};
    std::memcpy(&pid_, first->text.data(), sizeof pid_);
}

NewProcess::~NewProcess() {
    if (waiter_ < 0) return;
    if (::waitpid(waiter_, nullptr, WNOHANG) != 0) return;
    ::kill(pid_, SIGKILL);
    ::waitpid(waiter_, nullptr, 0);
}

std::string NewProcess::end() {
    const pid_t waiter = std::exchange(waiter_, -1);
    int status = 0;
    for (int left = channel_.has_news() ? exit_checks : 0; ::waitpid(waiter, &status, WNOHANG) == 0; --left) {
        if (left == 0) {
            ::kill(pid_ > 0 ? pid_ : waiter, SIGKILL);
            ::waitpid(waiter, nullptr, 0);
            return "did not come up in time, and was killed";
        }
        std::this_thread::sleep_for(exit_check_interval);
    }
    const int code = WEXITSTATUS(status);
    if (code > killed_by_signal) return fmt::format("was ended by signal {}", code - killed_by_signal);
    return code == cannot_execute ? "could not be executed" : fmt::format("exited with status {}", code);
}

UpgradeChannel NewProcess::detach() {
    ::kill(waiter_, SIGKILL);
    ::waitpid(std::exchange(waiter_, -1), nullptr, 0);
    return std::move(channel_);
}

}  // namespace headgate
