# The limit headers and the refusal that GitHub's API is known for, written as templates. Try it:
#   curl -i -H 'Authorization: Bearer anything' http://127.0.0.1:8080/
listen: 127.0.0.1:8080
upstream: http://127.0.0.1:9000

clients: {user: bearer}

limits:
  - name: core
    per: user
    rate: 5000/hour
    algorithm: fixed_window
    advertise:
      X-RateLimit-Limit: "{quota}"
      X-RateLimit-Remaining: "{remaining}"
      X-RateLimit-Used: "{used}"
      X-RateLimit-Reset: "{reset_at}"
      X-RateLimit-Resource: "{limit}"
    reject:
      status: 403
      body: '{"message": "The {limit} limit is used up until {reset_time}.", "request_id": "{request_id}"}'
