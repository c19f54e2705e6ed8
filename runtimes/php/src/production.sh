# shellcheck shell=sh
# Does for the app in the current folder what a production host would. The function's own variables win.

# Symfony's own .env says dev, which shows traces and settings to every caller.
[ ! -f config/bundles.php ] || export APP_ENV="${APP_ENV:-prod}"

if [ -f artisan ]; then
  # Laravel would log to a file.
  export LOG_CHANNEL="${LOG_CHANNEL:-stderr}"
  # It cannot start without these, and archives leave out empty folders.
  mkdir -p bootstrap/cache storage/logs storage/framework/cache storage/framework/sessions storage/framework/views
fi
