# shellcheck shell=bash disable=SC2034 # scripts/images reads the variables

# With php-cli's own, these are the extensions of Fission's image.
packages=php-cli,php-bcmath,php-curl,php-gd,php-intl,php-mbstring,php-mysql,php-pgsql,php-sqlite3,php-xml,php-zip
packages+=,php-guzzlehttp-psr7,php-monolog
builder_packages=composer

# PHP's defaults in place of Debian's php.ini, as in standalone mode.
hook='rm -f /etc/php/*/cli/php.ini'
hook+=' && php /opt/meitner/runtime/fetch.php /opt/meitner/packages/lib && chmod -R a+rX /opt/meitner/packages'
