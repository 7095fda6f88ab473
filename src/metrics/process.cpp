#include "metrics/process.hpp"

#include <unistd.h>

#include <ctime>
#include <fstream>

namespace headgate {

void report_process(MetricSink& sink, WallTime started) {
    sink.gauge("headgate_build_info", "The version that runs.", {{"version", HEADGATE_VERSION}}, 1);
    sink.gauge("process_start_time_seconds", "When the process started, as Unix time.", {},
               std::chrono::duration<double>{started.time_since_epoch()}.count());
    sink.counter("process_cpu_seconds_total", "User and system CPU time spent.", {},
                 static_cast<double>(std::clock()) / CLOCKS_PER_SEC);

    double mapped_pages = 0;
    double resident_pages = 0;
    if (std::ifstream statm{"/proc/self/statm"}; statm >> mapped_pages >> resident_pages) {
        sink.gauge("process_resident_memory_bytes", "Memory in use.", {},
                   resident_pages * static_cast<double>(::sysconf(_SC_PAGESIZE)));
    }
}

}  // namespace headgate
