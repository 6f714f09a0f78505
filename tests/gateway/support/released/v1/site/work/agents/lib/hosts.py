HOSTS = ["one.test", "two.test"]
