# A sale in Britain, with each client's place looked up in a MaxMind database.
# Debian's geoipupdate keeps one at this path, given a free GeoLite2 account; or set GEOIP_CITY.
listen: 127.0.0.1:8080
upstream: http://127.0.0.1:9000

clients:
  # The load balancer in front, whose X-Forwarded-For says who the client is.
  trusted_proxies: 127.0.0.1
  location: "geoip:${GEOIP_CITY:-/var/lib/GeoIP/GeoLite2-City.mmdb}"

x-sale: &sale
  from: "${SALE_FROM:-2030-11-29T00:00:00Z}"
  until: "${SALE_UNTIL:-2030-12-03T00:00:00Z}"

limits:
  # While the sale runs, each other country shares 100 a minute, which leaves the capacity to Britain.
  - name: abroad
    per: location
    active: *sale
    except: {location: GB}
    rate: 100/minute

  # A location may also be a continent:EU, a region such as US-WA or, with an ASN database, a network such as AS29518.
  - name: london-vouchers
    per: ip
    active: *sale
    match: {location: "city:London", path: /vouchers/*}
    rate: 2/hour

  # Before, during and after.
  - name: bots
    per: ip
    rate: 600/minute
