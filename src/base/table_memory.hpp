#pragma once

#include <cstddef>

// Memory for key tables, which grow to gigabytes and shrink again. malloc can give that back only all at once, under
// a lock that requests need. Here it goes back to the system a few pages at a time. Any thread may call these.
namespace headgate {

// Blocks up to this size share pages. A larger one takes whole pages.
inline constexpr std::size_t largest_shared_block = 1024;

[[nodiscard]] std::size_t table_page_size();

// Aligned to 16 bytes. Throws std::bad_alloc.
[[nodiscard]] void* allocate_table_memory(std::size_t size);
void free_table_memory(void* block, std::size_t size) noexcept;

// Gives back up to 8 MiB of the pages that are no longer used, and returns how many bytes that was.
std::size_t release_table_memory();

}  // namespace headgate
