headgate_test(app headgate_app)
