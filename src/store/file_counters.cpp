#include "store/file_counters.hpp"

#include <condition_variable>

#include "base/service_thread.hpp"
#include "store/state_file.hpp"

namespace headgate {
namespace {

class FileCounters final : public LocalCounters {
public:
    FileCounters(std::unique_ptr<StateFile> file, CountersFrom origin)
        : LocalCounters{file->take_initial_state()}, file_{std::move(file)} {
        if (origin == CountersFrom::file) start_saving();
    }
    ~FileCounters() override { stop_saving(); }

    void inherit(InitialState initial) override {
        file_->continue_from(initial);
        LocalCounters::inherit(std::move(initial));
        start_saving();
    }

    void release_storage() override { stop_saving(Ending::release); }

    void shut_down(Instant /*now*/, std::function<void()> done) override {
        in_force()->lease_holders->close_all();
        notice_new_tables();
        stop_saving();
        done();
    }

    [[nodiscard]] bool last_save_failed() const override { return last_save_failed_; }

    void report(MetricSink& sink) const override {
        LocalCounters::report(sink);
        file_->report(sink);
    }

private:
    enum class Ending { none, save, release };

    void on_limit_states_changed() override { file_->follow(limit_states()); }

    void start_saving() {
        saver_ = start_service_thread("state-file", [this] { keep_saving(); });
    }

    void keep_saving() {
        std::unique_lock lock{mutex_};
        auto due = std::chrono::steady_clock::now() + StateFile::save_interval;
        while (!stop_requested_.wait_until(lock, due, [this] { return ending_ != Ending::none; })) {
            lock.unlock();
            due = std::chrono::steady_clock::now() + StateFile::save_interval;
            file_->save();
            lock.lock();
        }
        if (ending_ == Ending::release) return file_->release();
        last_save_failed_ = !file_->close();
    }

    void stop_saving(Ending ending = Ending::save) {
        if (!saver_.joinable()) return;
        {
            const std::lock_guard lock{mutex_};
            ending_ = ending;
        }
        stop_requested_.notify_one();
        saver_.join();
    }

    std::unique_ptr<StateFile> file_;
    std::mutex mutex_;
    std::condition_variable stop_requested_;
    Ending ending_ = Ending::none;
    bool last_save_failed_ = false;
    std::thread saver_;
};

}  // namespace

std::unique_ptr<LocalCounters> make_file_counters(const std::filesystem::path& path, const Clock& clock, Log& log,
                                                  CountersFrom origin) {
    return std::make_unique<FileCounters>(std::make_unique<StateFile>(path, clock, log, origin), origin);
}

}  // namespace headgate
