headgate_test(net headgate_net)
