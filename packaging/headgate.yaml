# yaml-language-server: $schema=/usr/share/doc/headgate/config/headgate.schema.json
# The manual and more examples are in /usr/share/doc/headgate. Saving this file reloads it.
listen: "${LISTEN:-127.0.0.1:8080}"
upstream: "${UPSTREAM:-http://127.0.0.1:9000}"

# The dashboard, metrics and health routes.
admin: 127.0.0.1:8081

# Spent quotas and bans survive a restart.
store: {file: /var/lib/headgate/state}

limits:
  - {name: addresses, per: ip, rate: "${LIMIT:-600/minute}"}
