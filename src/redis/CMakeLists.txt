pkg_check_modules(hiredis REQUIRED IMPORTED_TARGET hiredis)
headgate_library(redis headgate_net headgate_store headgate_settings PkgConfig::hiredis)
headgate_embed(headgate_redis bans.lua batch.lua heartbeat.lua meters.lua operations.lua shortcuts.lua values.lua)
