<?php

declare(strict_types=1);

namespace Meitner\Tools;

use Meitner\Libraries;

/** Lays the base libraries out by namespace: the system's if it has them all, and otherwise Composer's. */
final class Installer
{
    private const SYSTEM = '/usr/share/php';
    /** One for each of the base libraries. */
    private const SYSTEM_FILES = [
        'GuzzleHttp/Psr7/ServerRequest.php',
        'Monolog/Logger.php',
        'Psr/Http/Message/RequestFactoryInterface.php',
        'Psr/Http/Message/RequestInterface.php',
        'Psr/Log/LoggerInterface.php',
    ];
    private const ADVICE = 'On Debian or Ubuntu: apt install php-monolog php-guzzlehttp-psr7';

    public static function install(string $target): void
    {
        if (array_filter(self::SYSTEM_FILES, static fn (string $file) => !is_file(self::SYSTEM . "/$file"))) {
            self::download($target);
            return;
        }
        foreach (Libraries::BASE as $folder) {
            self::copy(self::SYSTEM . "/$folder", "$target/$folder");
        }
    }

    private static function download(string $target): void
    {
        if (!Host::composer()) {
            throw new \RuntimeException('Neither the base libraries nor Composer are installed. ' . self::ADVICE);
        }
        $runtime = dirname(__DIR__, 2);
        $project = "$target/.composer";
        self::copy("$runtime/packages", $project);
        [$status, $output] = Process::run(
            ['/bin/sh', "$runtime/bin/composer", 'install', '--no-plugins', '--no-scripts', "--working-dir=$project"],
            variables: ['MEITNER_INTERPRETER' => PHP_BINARY, 'COMPOSER_HOME' => "$project/home"] + getenv(),
        );
        if ($status !== 0) {
            throw new \RuntimeException(trim($output) . "\nComposer cannot fetch the base libraries. " . self::ADVICE);
        }
        foreach (Libraries::BASE as $name => $folder) {
            $source = "$project/vendor/$name/src";
            self::copy(is_dir("$source/$folder") ? "$source/$folder" : $source, "$target/$folder");
        }
        Process::run(['rm', '-rf', $project]);
    }

    private static function copy(string $source, string $target): void
    {
        is_dir($target) || mkdir($target, recursive: true);
        [$status, $output] = Process::run(['cp', '-RL', '--no-preserve=mode', "$source/.", $target]);
        if ($status !== 0) {
            throw new \RuntimeException(trim($output));
        }
    }
}
