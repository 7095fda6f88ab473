headgate_test(store headgate_store absl::time)
