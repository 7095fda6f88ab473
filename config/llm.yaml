# A budget of tokens for each user of an OpenAI-style API. Set JWT_SECRET to the secret that signs your users' tokens.
listen: 127.0.0.1:8080
upstream: http://127.0.0.1:9000

# A long answer takes minutes.
timeouts: {upstream: 5m}

clients:
  # For an identity provider write {jwks: https://login.example.com/.well-known/jwks.json, issuer: ..., audience: ...}.
  jwt: {secret: "${JWT_SECRET}"}
  user: claim:sub
  plan: claim:plan

limits:
  # A request reserves its `max_tokens`, so that parallel ones cannot overdraw the budget. When the reply ends, that is
  # replaced by what was really used, and more than was reserved becomes debt. Streams are not held back; they report
  # their usage if the request has "stream_options": {"include_usage": true}. Bodies over 64 KiB get 413; to allow
  # them, reserve a fixed number.
  - name: tokens
    per: user
    missing: reject
    match: {method: POST, path: /v1/chat/completions}
    rate: {default: 10k/minute, pro: 200k/minute}
    algorithm: token_bucket
    cost:
      reserve: json:/max_tokens
      settle: response-json:/usage/total_tokens

  - name: requests
    per: user
    missing: reject
    rate: {default: 60/minute, pro: 3000/minute}

  - name: streams
    per: user
    concurrent: {default: 2, pro: 20}
    advertise: false
