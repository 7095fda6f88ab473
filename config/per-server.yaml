# Limits for each service behind the gateway, whoever is asking.
listen: 127.0.0.1:8080

# The first server whose `match` holds takes the request.
servers:
  - name: search
    upstream: [http://127.0.0.1:9001, http://127.0.0.1:9002]
    match: {path: /search/*}
  - name: mail
    upstream: http://127.0.0.1:9003
    match: {path: /mail/*}
  - name: api
    upstream: http://127.0.0.1:9000

limits:
  # Each server gets 2,000 a second, and a short burst of 500 at once.
  - name: capacity
    per: server
    rate: 2000/second
    algorithm: token_bucket
    burst: 500

  # The mail service cannot take bursts at all: requests queue here and leave 100 ms apart.
  - name: mail-pace
    per: server
    match: {server: mail}
    rate: 10/second
    algorithm: leaky_bucket
    queue: 50
