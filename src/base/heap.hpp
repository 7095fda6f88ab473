#pragma once

namespace headgate {

// Stops glibc from saving up work and then doing it all under a lock that requests need: merging millions of small
// freed blocks, or unmapping a 64 MiB heap, which takes 9 ms. Freed memory is then kept for reuse.
void keep_heap_from_pausing();

// Gives back what loading has left over. It pauses other threads, so it is for before they serve.
void release_free_memory();

}  // namespace headgate
