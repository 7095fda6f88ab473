# Limits on requests in flight, for work that is costly by the second and not by the call.
listen: 127.0.0.1:8080
upstream: http://127.0.0.1:9000

clients:
  user: header:X-API-Key

limits:
  # A stream or a WebSocket keeps its slot until it ends.
  - name: parallel
    per: user
    concurrent: 10

  # One export at a time for each user.
  - name: exports
    per: user
    concurrent: 1
    match: {path: /exports/*}

  # A key may be used from three addresses within ten minutes; a fourth is refused.
  - name: shared-keys
    per: user
    distinct: 3/10m
    of: ip
    missing: skip

  # Keys are not verified here, so addresses are limited as well.
  - name: addresses
    per: ip
    concurrent: 50
