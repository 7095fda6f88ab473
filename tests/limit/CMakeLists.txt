headgate_test(limit headgate_limit)
