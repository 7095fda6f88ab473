# One budget of points for each user, in which a write costs five times a read.
listen: 127.0.0.1:8080
upstream: http://127.0.0.1:9000

clients:
  user: bearer

limits:
  # X-RateLimit-Remaining shows points. The first cost whose `match` holds counts; any other request costs 1.
  - name: points
    per: user
    rate: 900/minute
    cost:
      - {match: {path: /rate_limit}, cost: 0}
      - {match: {method: [POST, PUT, PATCH, DELETE]}, cost: 5}

  # Each repository takes only so many new issues, from all users together.
  - name: issues
    per: [param:owner, param:repo]
    match: {method: POST, path: "/repos/{owner}/{repo}/issues"}
    rate: 80/minute
    advertise: false

  # Tokens are not verified here, so addresses are limited as well.
  - name: addresses
    per: ip
    rate: 5000/minute
    advertise: false
