headgate_library(admin headgate_config headgate_metrics headgate_store OpenSSL::Crypto nlohmann_json::nlohmann_json)
headgate_embed(headgate_admin dashboard/index.html dashboard/icon.svg dashboard/style.css dashboard/main.js
               dashboard/api.js dashboard/chart.js dashboard/clients.js dashboard/limits.js dashboard/page.js
               dashboard/traffic.js)
