headgate_test(envoy headgate_envoy)
