# shellcheck shell=sh
# The variables that a production host gives the app in the current folder, unless the function has them.

# Symfony's own .env says dev, which shows traces and settings to every caller.
[ ! -f config/bundles.php ] || export APP_ENV="${APP_ENV:-prod}"
# Laravel would log to a file.
[ ! -f artisan ] || export LOG_CHANNEL="${LOG_CHANNEL:-stderr}"
