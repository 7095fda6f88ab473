# A SaaS API with free and paid plans. Try it:
#   curl -i -H 'X-API-Key: example-free-key' http://127.0.0.1:8080/
listen: 127.0.0.1:8080
upstream: http://127.0.0.1:9000
headers: [x-ratelimit, ietf]

# Monthly quotas outlive restarts.
store: {file: /var/tmp/headgate-saas.state}

clients:
  user: [header:X-API-Key, bearer]
  # Which keys exist, whose they are and on which plan. Saving the file puts it in force.
  keys: saas-keys.csv

limits:
  # All keys of one account share its counters. Without a listed key the answer is 401.
  - name: per-minute
    per: user
    missing: reject
    except: {path: /status}
    rate:
      default: 10/minute
      pro: 600/minute
      enterprise: unlimited
    overrides:
      big-customer: 3000/minute

  # The month begins on the 1st in New York. Only what was served is billed.
  - name: monthly
    per: user
    missing: skip
    except: {path: /status}
    rate:
      default: 1000/month
      pro: 1M/month
      enterprise: unlimited
    timezone: America/New_York
    count: [2xx, 3xx]
    advertise: true
    reject:
      status: 402
      content_type: application/json
      body: '{"error": "The monthly quota is used up.", "retry_after": {retry_after}}'

  - name: parallel
    per: user
    missing: skip
    concurrent: {default: 2, pro: 20, enterprise: 200}
    advertise: false

  # The one page that needs no key.
  - name: status-page
    per: ip
    match: {path: /status}
    rate: 60/minute
