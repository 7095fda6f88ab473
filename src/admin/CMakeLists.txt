headgate_library(admin headgate_config headgate_metrics headgate_net headgate_store OpenSSL::Crypto
                 nlohmann_json::nlohmann_json)
# Beast compiles slowly, and this file seldom changes.
set_source_files_properties(http_server.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
headgate_embed(headgate_admin dashboard/index.html dashboard/icon.svg dashboard/style.css dashboard/main.js
               dashboard/api.js dashboard/chart.js dashboard/clients.js dashboard/limits.js dashboard/page.js
               dashboard/traffic.js)
