# Protects a login against guessed passwords, without getting in the way of people who know theirs.
# It expects a form with a `username` field, and 401 or 403 for a wrong password. For a JSON body write json:/username.
listen: 127.0.0.1:8080
upstream: http://127.0.0.1:9000

x-login: &login {method: POST, path: /login}

limits:
  # Five failures at one account from one address, and that pair waits a quarter of an hour. The account's owner,
  # who is somewhere else, can still log in.
  - name: guessing
    per: [ip, form:username]
    match: *login
    rate: 5/10m
    count: [401, 403]
    ban: 15m

  # Many addresses that guess at one account. This can lock its owner out too, so it is wider and bans nobody.
  - name: distributed-guessing
    per: form:username
    match: *login
    rate: 100/hour
    count: [401, 403]

  # One address that tries leaked passwords on account after account. Raise it if many users share an address.
  - name: stuffing
    per: ip
    match: *login
    distinct: 10/10m
    of: form:username
    ban: 1h

  # Checking a password is costly even when it is right.
  - name: attempts
    per: ip
    match: *login
    rate: 60/minute
