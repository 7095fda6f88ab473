headgate_library(limit headgate_base absl::time)
