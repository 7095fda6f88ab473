# headgate beside a proxy that you already have: the proxy asks, headgate decides, the proxy forwards.
# nginx-auth-request.conf and Caddyfile are the proxy's side.
listen: {address: "127.0.0.1:8090", mode: decide}

clients:
  # The proxy's address. Without it, every client would count as the proxy.
  trusted_proxies: 127.0.0.1

limits:
  - {name: everything, per: ip, rate: 100/minute}
  - {name: logins, per: ip, rate: 3/minute, match: {method: POST, path: /login}}
