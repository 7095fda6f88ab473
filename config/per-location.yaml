# Limits for each location: a campaign's city is unlimited, and no other place can crowd it out.
listen: 127.0.0.1:8080
upstream: http://127.0.0.1:9000

clients:
  # The CDN or load balancer in front. Only from here are X-Forwarded-For and the location header believed.
  trusted_proxies: 127.0.0.1
  # Your own networks name a location first; the longest prefix wins.
  networks:
    berlin: [192.0.2.0/24, "2001:db8:be::/48"]
    office: 198.51.100.0/24
  # For all other addresses, the CDN's word counts. Without it the location is `unknown`.
  location: header:CF-IPCountry

limits:
  # All clients of one location share its 100.
  - name: elsewhere
    per: location
    rate: 100/minute
    except: {location: [berlin, office]}
