# A gRPC service and a REST API behind one port. A refused call gets RESOURCE_EXHAUSTED.
listen: 127.0.0.1:8080

clients: {user: "header:X-API-Key"}

# The services learn who is calling, and never see the key.
request_headers:
  set: {X-User: "{user}"}
  remove: [X-API-Key]

servers:
  - {name: rpc, upstream: "http://127.0.0.1:50051", protocol: http2, match: {header:Content-Type: "application/grpc*"}}
  - {name: rest, upstream: "http://127.0.0.1:9000"}

limits:
  - {name: calls, per: user, missing: reject, rate: 100/minute}
