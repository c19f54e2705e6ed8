<?php

declare(strict_types=1);

namespace Meitner\Server;

/** Replaces this process with PHP's own web server, set up for the app in the current folder. */
final class Launcher
{
    private const WORKERS = '8';
    /** The options of Heroku's web servers that take a value. */
    private const HEROKU_OPTIONS = ['-C', '-c', '-F', '-f', '-i', '-l', '-p'];

    /** @param list<string> $arguments */
    public static function run(array $arguments): never
    {
        $name = self::docrootName($arguments);
        $docroot = is_dir($name) ? realpath($name) : throw new \RuntimeException("the package has no folder $name");
        $runtime = dirname(__DIR__, 2);
        $address = (getenv('HOST') ?: '127.0.0.1') . ':' . (getenv('PORT') ?: '8080');
        $variables = [
            'MEITNER_PHP_PROJECT' => getcwd(),
            'PHP_SERVER_PREFIX' => Prefix::choose((string) getcwd()),
        ] + getenv() + ['PHP_CLI_SERVER_WORKERS' => self::WORKERS];
        $options = ['-q', '-c', "$runtime/server.ini", '-S', $address, '-t', $docroot];
        foreach (self::ownSettings("$docroot/.user.ini") + self::opcache() as $setting => $value) {
            array_push($options, '-d', "$setting=$value");
        }
        pcntl_exec(PHP_BINARY, [...$options, "$runtime/router.php"], $variables);
        throw new \RuntimeException('cannot start PHP: ' . pcntl_strerror(pcntl_get_last_error()));
    }

    /** @param list<string> $arguments */
    private static function docrootName(array $arguments): string
    {
        while (str_starts_with($arguments[0] ?? '', '-')) {
            $option = array_splice($arguments, 0, in_array($arguments[0], self::HEROKU_OPTIONS, true) ? 2 : 1);
            fwrite(STDERR, 'php-server: ignoring ' . implode(' ', $option) . ", as this is not Apache or nginx\n");
        }
        if (count($arguments) > 1) {
            throw new \RuntimeException('give one folder to serve, not ' . implode(' ', $arguments));
        }
        return $arguments[0] ?? '.';
    }

    /** @return array<string, string> */
    private static function opcache(): array
    {
        $file = ini_get('extension_dir') . '/opcache.so';
        return !extension_loaded('Zend OPcache') && is_file($file) ? ['zend_extension' => $file] : [];
    }

    /**
     * PHP reads this file by itself only under FPM and CGI.
     *
     * @return array<string, string>
     */
    private static function ownSettings(string $file): array
    {
        $text = is_file($file) ? (string) file_get_contents($file) : '';
        if (str_starts_with($text, "\xFF\xFE") || str_starts_with($text, "\xFE\xFF")) {
            $text = (string) iconv('UTF-16', 'UTF-8', $text);
        }
        $settings = @parse_ini_string((string) preg_replace('/^\xEF\xBB\xBF/', '', $text));
        if ($settings === false) {
            throw new \RuntimeException('.user.ini: ' . trim(error_get_last()['message'] ?? 'it does not parse'));
        }
        return array_filter($settings, is_string(...));
    }
}
