#include "base/heap.hpp"

#include <malloc.h>
#include <sys/prctl.h>

namespace headgate {

void keep_heap_from_pausing() {
    // Clearing a huge page, or making room for one, is a pause too.
    ::prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
#ifdef __GLIBC__
    constexpr int thread_heap_size = 64 << 20;
    constexpr int no_trimming = -1;
    ::mallopt(M_MXFAST, 0);
    ::mallopt(M_TRIM_THRESHOLD, no_trimming);
    // A thread's heap is unmapped only if this much stays in reserve. It is address space, and costs no memory.
    ::mallopt(M_TOP_PAD, thread_heap_size);
#endif
}

void release_free_memory() {
#ifdef __GLIBC__
    ::malloc_trim(0);
#endif
}

}  // namespace headgate
